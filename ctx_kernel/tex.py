"""Decide which TeX may go to MathJax, some of whose macros load things or restyle the page."""

import re

_COMMAND = re.compile(r"\\(?:(?:begin|end)\s*\{([^}]*)\}|([A-Za-z]+))")
_HARMLESS = """
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi
    rho sigma tau upsilon phi varphi chi psi omega
    Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega
    frac dfrac tfrac binom sqrt sum prod int iint oint lim limits partial nabla infty ell
    log ln exp sin cos tan tanh min max arg det sup inf Pr operatorname bmod pmod
    cdot times div pm mp ast circ otimes oplus top perp prime dots ldots cdots vdots ddots
    le leq ge geq ne neq lt gt ll gg approx sim simeq cong equiv propto mid parallel
    in notin subset subseteq cup cap setminus emptyset forall exists neg land lor
    to mapsto rightarrow leftarrow Rightarrow Leftrightarrow implies iff
    hat widehat bar overline underline tilde widetilde vec dot underbrace overbrace overset underset
    left right big Big bigl bigr Bigl Bigr langle rangle lvert rvert lVert rVert vert Vert
    lfloor rfloor lceil rceil quad qquad displaystyle boxed
    text textbf textit mathrm mathbf mathit mathbb mathcal mathsf mathtt boldsymbol
    aligned cases matrix pmatrix bmatrix vmatrix
"""


def is_harmless(tex: str) -> bool:
    used = {environment or name for environment, name in _COMMAND.findall(tex)}
    return used <= set(_HARMLESS.split()) and not re.search(r"\\[()\[\]]|(?<!\\)\$", tex)
