"""Large outputs go to disk, and the model gets a preview and the means to read on."""

import re

from tests.standin import call, say

TABLE = "print('id,city,amount'); [print(f'{n},town{n},{n * 7}') for n in range(20_000)];"


def test_a_table_is_previewed_by_its_header_and_ends(kernel, sent, project):
    kernel.run(TABLE)
    request = sent(kernel)
    preview = re.search('<persisted-output id="run-1".*</persisted-output>', request.text, re.S)[0]
    assert "id,city,amount\n0,town0,0" in preview
    assert "19999,town19999" in preview and "town5000," not in preview
    assert "read_output" in preview and "search_history" in preview
    assert request.tokens < 4000
    [file] = project.glob(".ctx/sessions/*/tool-results/run-1.txt")
    output = file.read_text().partition("--- output ---\n")[2]
    assert output.count("\n") == 20_001
    assert f'characters="{len(output)}"' in preview


def test_a_long_traceback_keeps_its_last_frames(kernel, sent):
    functions = "\n".join(f"def step{n}(): step{n + 1}()" for n in range(150))
    kernel.run(f"{functions}\ndef step150(): raise KeyError('the ' + 'cause')")
    kernel.run("step0()", fails=True)
    preview = sent(kernel).text.partition('<persisted-output id="run-2"')[2]
    assert "in step150" in preview and "KeyError: 'the cause'" in preview
    assert "in step75" not in preview


def test_the_model_can_search_and_then_read_there(kernel, api):
    def read_at_the_hit(request):
        hit = re.search(r"(run-\d+), offset (\d+)", request.results[0]["content"][0]["text"])
        return call("read_output", {"id": hit[1], "offset": int(hit[2]), "limit": 400})

    kernel.run(TABLE)
    api.script(call("search_history", {"query": "TOWN12345"}), read_at_the_hit, say("Found."))
    kernel.run("%agent What did town 12345 spend?")
    page = api.requests[2].results[0]["content"][0]["text"]
    assert "12345,town12345,86415" in page and "read on from offset" in page


def test_a_small_window_previews_sooner(start, sent):
    for budget, previewed in ((200_000, False), (8000, True)):
        kernel = start(f"{budget}.ipynb", budget_tokens=budget)
        kernel.run("print('word ' * 700)")
        assert ('<persisted-output id="run-1"' in sent(kernel).text) == previewed


def test_past_the_limit_both_ends_are_kept_and_it_says_so(kernel, sent):
    kernel.value(
        "setattr(__import__('sys').modules['ctx_kernel.kernel.capture'], 'KEPT_CHARS', 9999)"
    )
    kernel.run(
        "for n in range(30): print(f'<{n}>', 'x' * 100_000, flush=True)\nprint('the', 'end')"
    )
    text = sent(kernel).text
    assert "<0>" in text and "the end" in text
    assert re.search(r"[\d,]+ characters were not kept", text)


def test_a_pin_says_so_if_it_keeps_only_a_part(kernel):
    kernel.run("print('x' * 53_999)")
    kernel.run("print('short')")
    assert "only a part of its 54,000 characters" in kernel.run("%context pin run-1").text
    assert "only" not in kernel.run("%context pin run-2").text
