"""An answer: where its figures came from, whether it still holds, and how it is shown.

`evidence` traces each figure, and each number in a sum, to a line of a current output, and
`rendering` shows that. `status` says whether what the answer rests on has changed, for a kernel and
for an export alike. `catalog` holds the answers of the notebook that is open.
"""
