"""A function's replies are reused only while all that it read is as it was."""

import importlib
import json
import shutil
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from drivetrust import QuestionStudy, UserError, _hashing
from drivetrust._engine import Engine, ReplyCache, same_model
from drivetrust._engine._progress import Progress
from drivetrust._imaging import ImageFile, ImageRecipe, as_condition
from drivetrust._inputs import audit
from drivetrust._models import ANSWERERS, Failure, FunctionSpec, Request, parse_model
from drivetrust._paths import cache_folder
from drivetrust._user_code import import_function
from question_files import write_questions

REQUESTS = [Request((), f"{number}", 4) for number in range(3)]
HEADER = """
import functools, importlib, json, os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
HERE = Path(__file__).parent
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for name, module in list(sys.modules.items()):
        if audit.file_of(module).startswith(str(folder)) or name.startswith(("pkg", "project")):
            del sys.modules[name]


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(text), "utf-8")


def model(source=None, file="model.py", name="answer", **keys):
    if source is not None:
        write(file, HEADER + textwrap.dedent(source))
    return parse_model({"model": f"python:{file}:{name}", **keys}, ANSWERERS)


def ask(spec, requests=REQUESTS, **options):
    """The distinct replies, the calls made, and the model's record, of a new engine."""
    engine = Engine(**options)
    try:
        replies = engine.run(spec, requests, "stage")
    finally:
        engine.unload()
    texts = {reply.error if isinstance(reply, Failure) else reply.text for reply in replies}
    return " ".join(sorted(texts)), engine.stages[0].sent, engine.models[spec.label]


def assert_follows(spec, change, requests=REQUESTS, **options):
    """New replies after a change, and the cached ones before it and once it is undone."""
    for word, calls in [("1", 3), ("1", 0), ("2", 3), ("2", 0), ("1", 0)]:
        change(word)
        reply, sent, record = ask(spec(), requests, **options)
        assert (reply, sent) == (word, calls)
    return record


READERS = {
    "at import": "W = open('w.txt').read()\ndef answer(images, prompt): return W",
    "at construction": """
        class Network:
            def __init__(self): self.w = np.loadtxt(HERE / "w.txt", str)
            def __call__(self, images, prompt): return str(self.w)
        answer = Network()""",
    "at each call": "def answer(images, prompt): return Path('w.txt').read_text()",
    "at the first call": """
        @functools.cache
        def weights(): return (HERE / "w.txt").read_text()
        def answer(images, prompt): return weights()""",
    "in a thread": """
        def answer(images, prompt):
            with ThreadPoolExecutor() as pool:
                return pool.submit(Path("w.txt").read_text).result()""",
}


@pytest.mark.parametrize("when", READERS)
def test_new_weights_under_an_old_name_get_new_replies(when):
    spec = model(READERS[when])
    record = assert_follows(lambda: spec, lambda word: write("w.txt", word))
    assert list(record.files) == ["w.txt"] and not record.caveats


def test_a_cached_run_loads_nothing_and_keeps_the_identity(monkeypatch):
    write("w.txt", "1")
    spec = model(READERS["at import"])
    before = spec.identity()
    first = ask(spec)[2]
    monkeypatch.setattr(FunctionSpec, "callable", lambda _: pytest.fail("loaded"))
    assert ask(spec)[1:] == (0, first) and spec.identity() == before == first.identity
    write("w.txt", "2")
    assert spec.identity() != before


def test_other_weights_are_another_model_also_under_another_cache(tmp_path, monkeypatch):
    spec, records = model(READERS["at each call"]), []
    for cache, word in enumerate("112"):
        monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / str(cache)))
        write("w.txt", word)
        records.append(asdict(ask(spec)[2]))
    assert same_model(*records[:2]) and not same_model(*records[1:])


def test_a_copied_project_has_its_own_weights_and_a_moved_one_keeps_its_replies(project):
    write("a/w.txt", "1")
    ask(model(READERS["at construction"], "a/model.py"))
    shutil.copytree("a", "b")
    write("b/w.txt", "2")
    assert ask(model(file="b/model.py"))[:2] == ("2", 3)
    (project / "a").rename("c")
    assert ask(model(file="c/model.py"))[:2] == ("1", 0)


def test_a_file_that_appears_and_a_later_checkpoint_count_but_other_files_do_not():
    spec = model("""
        def answer(images, prompt):
            try:
                return open("override.txt").read()
            except FileNotFoundError:
                return max(Path(".").glob("*.pt")).read_text()""")
    write("1.pt", "1")
    ask(spec)
    write("notes.md", "")
    assert ask(spec)[:2] == ("1", 0)
    write("2.pt", "2")
    assert ask(spec)[0] == "2"
    write("override.txt", "3")
    assert ask(spec)[0] == "3"


def test_functions_of_one_file_share_what_it_keeps_and_nothing_else():
    model("""
        @functools.cache
        def read(name): return open(name).read()
        def answer(images, prompt, own): return read("shared.txt") + read(own)""")
    a, b = (model(arguments={"own": f"{name}.txt"}, name="answer") for name in "ab")
    for name in ("shared", "a", "b"):
        write(f"{name}.txt", "1")
    assert [ask(a)[0], ask(b)[0]] == ["11", "11"]
    write("a.txt", "2")
    assert [ask(a)[:2], ask(b)[:2]] == [("12", 3), ("11", 0)]
    write("shared.txt", "3")
    assert ask(b)[0] == "31"


IMPORTS = {
    "by its package": "from pkg.helper import REPLY",
    "relatively": "from .helper import REPLY",
    "from above": "from ..pkg import helper; REPLY = helper.REPLY",
    "through importlib": "REPLY = importlib.import_module('hel' + 'per').REPLY",
    "from another folder": "sys.path.insert(0, 'elsewhere'); from far import REPLY",
    "from a folder above": "sys.path.insert(0, f'{HERE}/../elsewhere'); from far import REPLY",
    "by its path": "import runpy; REPLY = runpy.run_path('elsewhere/far.py')['REPLY']",
}


def write_helpers(word):
    for file in ("pkg/helper.py", "elsewhere/far.py"):
        write(file, f"REPLY = {word!r}")


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("how", IMPORTS)
def test_an_edited_module_gets_new_replies(how, inside):
    head, statement = "def answer(images, prompt):", IMPORTS[how]
    lines = [head, f"    {statement}"] if inside else [statement, head]
    spec = model("\n".join([*lines, "    return REPLY"]), "pkg/model.py")
    assert not assert_follows(lambda: spec, write_helpers).caveats


def test_a_package_may_have_an_installed_ones_name():
    write("json/__init__.py", "")
    write("json/helper.py", "REPLY = 'own'")
    source = "from .helper import REPLY\ndef answer(images, prompt): return json.dumps(REPLY)"
    assert ask(model(source, "json/model.py"))[0] == '"own"'


def test_a_module_that_another_model_has_imported_counts_with_what_it_read():
    write("elsewhere/far.py", "REPLY = open('w.txt').read()")
    write("w.txt", "1")
    source = f"{IMPORTS['from another folder']}\ndef answer(images, prompt): return REPLY"
    first, second = model(source, "first.py"), model(source, "second.py")
    ask(first), ask(second)
    write("w.txt", "2")
    assert ask(second)[0] == "2"


def test_another_interpreter_reports_its_modules_and_files():
    write("pkg/helper.py", "def reply(): return open('w.txt').read()")
    source = "from .helper import reply\ndef answer(images, prompt): return reply()"
    spec = model(source, "pkg/model.py", interpreter=sys.executable)
    assert not assert_follows(lambda: spec, lambda word: write("w.txt", word)).caveats


@pytest.fixture
def picture(project):
    Image.new("RGB", (4, 4)).save("0.png")
    return ImageRecipe(ImageFile(project / "0.png", "0.png"))


def brightness(images, prompt):
    return str(images[0].getpixel((0, 0))[0])


@pytest.mark.parametrize(
    "statement",
    ["from helper import REPLY", "REPLY = open('w.txt').read()"],
    ids=["module", "file"],
)
def test_a_corruption_is_followed_too(project, picture, statement):
    write("own.py", f"def lift(image, rng):\n    {statement}\n    return image + int(REPLY)")
    for word, calls in [("1", 1), ("1", 0), ("2", 1), ("1", 0)]:
        write("helper.py", f"REPLY = {word}")
        write("w.txt", word)
        lifted = as_condition(import_function(project / "own.py", "lift")).apply(picture, 0, "")
        requests = [Request((lifted,), "", 4), Request((picture,), "", 4)]
        ask(parse_model(brightness, ANSWERERS), requests[1:])
        reply, sent, record = ask(parse_model(brightness, ANSWERERS), requests)
        assert (reply, sent, record.files, record.caveats) == (f"0 {word}", calls, {}, [])


def test_logs_and_temporary_files_are_no_inputs():
    source = """
        import tempfile
        def answer(images, prompt, log):
            with open(log, "a") as file:
                print(prompt, file=file)
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "scratch").write_text("1")
                return Path(folder, "scratch").read_text()"""
    write("calls.txt", "")
    spec = model(source, arguments={"log": "calls.txt"})
    record = ask(spec)[2]
    assert (record.files, record.caveats) == ({}, [])
    write("calls.txt", "cleared")
    assert ask(spec)[:2] == ("1", 0)


UNKNOWABLE = {
    "uses cv2": "import cv2; reply = str(cv2.imread('0.png')[0, 0, 0])",
    "uses safetensors": "import safetensors; reply = '0'",
    "starts another program": """subprocess.run([sys.executable, "-c",
        f"open('out.txt', 'w').write('0' + ' ' * {prompt})"]); reply = open("out.txt").read(1)""",
    "reads and writes memo.txt": "open('memo.txt', 'a+').write(prompt); reply = '0'",
}


@pytest.mark.parametrize("reason", UNKNOWABLE)
def test_what_cannot_be_known_is_said_once_and_again_from_the_cache(reason, picture, capsys):
    spec = model(f"def answer(images, prompt):\n    {UNKNOWABLE[reason]}\n    return reply")
    for calls in (3, 0):
        engine = Engine()
        for stage in (REQUESTS[:2], REQUESTS):
            assert {reply.text for reply in engine.run(spec, stage, "")} == {"0"}
        [caveat] = engine.models["answer"].caveats
        assert caveat.startswith(f"The replies of answer rest on its `version`: it {reason}")
        assert capsys.readouterr().err.count(caveat) == 1
        assert sum(stage.sent for stage in engine.stages) == calls


def test_opencv_that_opens_no_file_gets_no_caveat():
    source = "import cv2\ndef answer(images, prompt): return str(cv2.blur(np.ones(4), (3, 3)))"
    assert not ask(model(source))[2].caveats


@pytest.mark.parametrize("path", ["given", "'w.png'"])
def test_a_file_that_compiled_code_opens_counts_if_it_is_named(path):
    source = f"""
        import cv2
        read = functools.cache(cv2.imread)
        def answer(images, prompt, given=None): return str(read({path})[0, 0, 0])"""
    spec = model(source, arguments={"given": "w.png"} if path == "given" else {})

    def change(word):
        Image.new("L", (1, 1), int(word)).save("w.png")

    assert assert_follows(lambda: spec, change).caveats


def notebook_module(project, source):
    write("held.py", source)
    sys.path.insert(0, str(project))
    importlib.invalidate_caches()
    return importlib.import_module("held")


def test_a_modules_variables_count_and_a_live_object_in_it_is_said(project):
    held = notebook_module(
        project, "import numpy as np\nW = np.zeros(1, int)\ndef reply(): return str(W[0])"
    )

    def spec():
        return parse_model(lambda images, prompt: held.reply(), ANSWERERS)

    assert not assert_follows(spec, lambda word: held.W.fill(word)).caveats
    held.W = importlib.import_module("torch").nn.Linear(1, 1)
    [caveat] = ask(spec())[2].caveats
    assert "rest on its `version`: it holds a live object (Linear)" in caveat


def test_what_a_module_holds_never_stops_a_run_and_plain_values_need_no_caveat(project):
    np.savez("w.npz", w=[1])
    held = notebook_module(
        project,
        """
        import collections, dataclasses, datetime, enum, logging, re, threading, types
        from cv2 import imread
        import numpy as np
        Pair = collections.namedtuple("Pair", "a b")
        Colour = enum.Enum("Colour", "red")
        @dataclasses.dataclass
        class Keys: gain: float = 1
        PLAIN = [Pair, Colour, Keys(), datetime.date.min, re.compile("a"), threading.Lock()]
        PLAIN += [logging.getLogger(), object(), types.SimpleNamespace(a=1), np.sin, print, PLAIN]
        with np.load("w.npz") as CLOSED: pass
        def plain(images, prompt): return str(len(PLAIN))
        def closed(images, prompt): return str(CLOSED.files)
        def reader(images, prompt): return str(imread)""",
    )

    def caveats(name):
        function = {"model": lambda *given: getattr(held, name)(*given), "name": name}
        return " ".join(ask(parse_model(function, ANSWERERS))[2].caveats)

    assert not caveats("plain")
    assert "(NpzFile)" in caveats("closed") and "uses cv2" in caveats("reader")


def test_a_module_that_was_edited_but_not_reloaded_does_not_answer_for_the_edit(project):
    held = notebook_module(project, "def reply(): return 'old'")
    spec = parse_model(lambda images, prompt: held.reply(), ANSWERERS)
    write("held.py", "def reply(): return 'newer'")
    assert ask(spec)[0] == "old"
    importlib.reload(held)
    assert ask(spec)[0] == "newer"


def test_a_function_object_follows_its_files_and_the_keys_of_its_study(project):
    questions = write_questions(project, scenes=1)

    def reply(**keys):
        study = QuestionStudy("start_here", datasets=[questions], out="run", **keys)

        def answer(images, prompt):
            return f"{study.params.seed} {(project / 'w.txt').read_text()}"

        return ask(parse_model({"model": answer, "version": 1}, ANSWERERS))[:2]

    write("w.txt", "a")
    assert [reply(seed=1), reply(seed=2), reply(seed=1, limit=1)] == [
        *(("1 a", 3), ("2 a", 3), ("1 a", 0))
    ]
    write("w.txt", "b")
    assert reply(seed=1) == ("1 b", 3)


def cache_as_released(spec, text):
    cache = ReplyCache(cache_folder())
    number = cache.register(json.dumps(spec.identity(), sort_keys=True), spec.label)
    cache.put(number, [(request.key(False), {"text": text}) for request in REQUESTS])
    cache.close()


def test_a_releases_replies_are_used_with_a_caveat_until_a_file_changes():
    write("w.txt", "1")
    spec = model(READERS["at import"])
    cache_as_released(spec, "released")
    for _ in range(2):
        reply, calls, record = ask(spec)
        assert (reply, calls) == ("released", 0) and "earlier release" in record.caveats[0]
    write("w.txt", "2")
    reply, _, record = ask(spec)
    assert (reply, record.caveats) == ("2", [])


@pytest.mark.parametrize("how", ["by its package", "from another folder"])
def test_a_releases_replies_are_used_until_a_module_that_it_imports_changes(how):
    def write_deeper(word):
        for folder in ("pkg", "elsewhere"):
            write(f"{folder}/deeper.py", f"REPLY = {word!r}")

    write("pkg/helper.py", "from .deeper import REPLY")
    write("elsewhere/far.py", "from deeper import REPLY")
    write_deeper("1")
    spec = model(f"{IMPORTS[how]}\ndef answer(images, prompt): return REPLY", "pkg/model.py")
    cache_as_released(spec, "released")
    assert ask(spec)[:2] == ("released", 0)
    write_deeper("2")
    assert ask(spec)[:2] == ("2", 3)


def test_a_releases_replies_need_no_caveat_if_the_function_can_read_nothing():
    write("plain.py", "import numpy as np\ndef answer(images, prompt): return str(np.pi)")
    cache_as_released(model(file="plain.py"), "released")
    reply, _, record = ask(model(file="plain.py"))
    assert (reply, record.caveats) == ("released", [])


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("{")])
def test_replies_whose_record_is_lost_are_asked_again(damage):
    write("w.txt", "1")
    spec = model(READERS["at each call"])
    ask(spec)
    [record] = (cache_folder() / "inputs").rglob("*.jsonl")
    damage(record)
    write("w.txt", "2")
    assert ask(spec)[0] == "2"


def test_large_weights_are_hashed_once_for_all_processes(project, monkeypatch):
    np.save("w.npy", np.zeros(2**25, np.uint8))
    checksum = _hashing.file_checksum(project / "w.npy")
    _hashing._checksum.cache_clear()
    monkeypatch.setattr(_hashing, "_sha256", lambda _: "read again")
    assert _hashing.file_checksum(project / "w.npy") == checksum
    np.save("w.npy", np.ones(2**25, np.uint8))
    assert _hashing.file_checksum(project / "w.npy") == "read again"


def after_the_first_reply(monkeypatch, change):
    pending = [change]
    monkeypatch.setattr(Progress, "advance", lambda *_: pending and pending.pop()())


def test_an_image_replaced_during_a_run_is_not_cached_under_the_old_checksum(project, monkeypatch):
    def paint(level):
        for number in range(3):
            Image.new("RGB", (4, 4 + number), (level, 0, 0)).save(f"{number}.png")

    def requests():
        files = (ImageFile(project / f"{number}.png", f"{number}.png") for number in range(3))
        return [Request((ImageRecipe(file),), "", 4) for file in files]

    spec = parse_model(brightness, ANSWERERS)
    paint(1)
    after_the_first_reply(monkeypatch, lambda: paint(2))
    assert ask(spec, requests())[0].count("changed during the run") == 2
    paint(1)
    assert ask(spec, requests())[:2] == ("1", 2)


@pytest.mark.parametrize(
    "source",
    [
        READERS["at each call"],
        "W = np.memmap('w.txt', 'S1', 'r')\ndef answer(images, prompt): return W[0].decode()",
    ],
    ids=["opened", "mapped"],
)
def test_weights_that_change_within_a_stage_stop_it_and_leave_the_cache_right(source, monkeypatch):
    spec = model(source)
    write("w.txt", "1")
    after_the_first_reply(monkeypatch, lambda: write("w.txt", "2"))
    with pytest.raises(UserError, match=r"w\.txt changed during the study"):
        ask(spec)
    assert ask(spec)[:2] == ("2", 3)
    write("w.txt", "1")
    assert ask(spec)[:2] == ("1", 2)


def test_a_study_cannot_carry_on_with_an_edited_model_but_can_ask_it_all_again():
    spec, engine = model("def answer(images, prompt): return '1'"), Engine()
    for request in REQUESTS[:2]:
        engine.run(spec, [request], "")
    model("def answer(images, prompt): return '2'")
    with pytest.raises(UserError, match=r"model\.py changed during the study"):
        engine.run(spec, REQUESTS[2:], "")
    assert engine.run(spec, REQUESTS[:1], "")[0].text == "2"
    with pytest.raises(UserError, match="would mix two versions"):
        engine.require_one_version()
    assert {reply.text for reply in engine.run(spec, REQUESTS, "")} == {"2"}
    engine.require_one_version()


def test_variables_that_change_during_a_study_are_said():
    words, engine = ["1"], Engine()
    spec = parse_model({"model": lambda images, prompt: words[0], "name": "mine"}, ANSWERERS)
    engine.run(spec, REQUESTS[:1], "")
    words[0] = "2"
    assert engine.run(spec, REQUESTS[1:], "")[0].text == "2"
    assert "may mix two versions" in engine.models["mine"].caveats[0]


def test_a_checkpoint_that_is_replaced_while_it_loads_stores_nothing(monkeypatch):
    spec, weights = parse_model("baseline:constant", ANSWERERS), ["old"]
    monkeypatch.setattr(type(spec), "identity", lambda _: {"weights": weights[-1]})
    with monkeypatch.context() as patch, pytest.raises(UserError, match="changed during"):
        patch.setattr(type(spec), "load", lambda self: weights.append("new") or self)
        ask(spec)
    weights.pop()
    assert ask(spec)[1] == 3


def test_a_callable_object_whose_length_is_zero_is_cached_like_any_other():
    class Recalling:
        def __len__(self):
            return 0

        def __call__(self, images, prompt):
            return "1"

    spec = parse_model({"model": Recalling(), "version": "1"}, ANSWERERS)
    assert [ask(spec)[:2] for _ in range(2)] == [("1", 3), ("1", 0)]
