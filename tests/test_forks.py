"""The fork server ignores an import that fails, which would make every kernel slow to start."""


def test_a_kernel_is_forked_warm_but_has_none_of_our_state(start):
    kernel = start(load=False)
    assert kernel.value("'tests.preload' in __import__('sys').modules") == "True"
    assert "not found" in kernel.run("%agent Hello.", fails=True).text
