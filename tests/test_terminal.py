import subprocess
import sys

from tests.standin import python, say


def test_terminal_ipython_works_and_says_what_is_missing(api, project, environment):
    api.script(python("print(n + 1)"), say("It is \x1b[2J43. Half is {{43 / 2}}, not 77.7."))
    typed = ["%load_ext ctx_kernel", "n = 6 * 7; n", "x = 'hidden'  # ctx: private", "%agent Next?"]
    shown = subprocess.run(
        [sys.executable, "-m", "IPython", "--simple-prompt", "--colors=nocolor"],
        input="\n".join(typed) + "\n",
        cwd=project,
        env=environment,
        capture_output=True,
        text=True,
    ).stdout
    assert "no plots" in shown
    assert "42" in api.requests[0].text and "hidden" not in api.requests[0].text
    assert "43" in api.requests[1].results[0]["content"][0]["text"]
    assert shown.count("It is \\x1b[2J43. Half is 21.5,") == 1 and "Not traced: 77.7" in shown
