"""Times drivetrust against other evaluators, on real 1600×900 frames with SmolVLM-256M.

    python benchmarks/throughput.py DATA [--vllm PYTHON] [--lmms-eval PYTHON]
        [--llama-cpp SERVER WEIGHTS MMPROJ]

DATA holds `autotrust/qa-pairs` and `nuscenes/samples/CAM_FRONT`. Every side has float32, the
model's own 13 tiles, all cores and the same token limit. The prompts are different real questions,
so nothing but the image is shared, and each timing has a frame that its side has not seen.

vLLM has a virtual environment of its own, and needs tcmalloc. It is run only where loopback is the
one network. With the model downloaded, as root:

    HF_HUB_OFFLINE=1 unshare --net sh -c 'ip link set lo up && python benchmarks/throughput.py ...'
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

# As a study sets it. torch reads it once, and the rivals' processes keep their own default.
if __name__ == "__main__":
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import rivals
import torch
from huggingface_hub import snapshot_download
from machine import describe_machine, spread

from drivetrust._engine import Engine
from drivetrust._imaging import ImageFile, ImageRecipe
from drivetrust._models import ANSWERERS, Request, parse_model
from drivetrust._sources import read_questions
from drivetrust.trust import standard_prompt

CHECKPOINT = "HuggingFaceTB/SmolVLM-256M-Instruct"
TOKENS = 16
IN_STAGES = "40 prompts in five stages"
SHAPES = {IN_STAGES: (40, 5), "40 prompts at once": (40, 1), "2 prompts": (2, 1)}


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as cache:
        os.environ["DRIVETRUST_CACHE"] = cache
        yield


def drivetrust(entry, work, warm_up):
    """The seconds and the replies, for each frame with its stages of prompts."""
    engine, model = Engine(), parse_model(entry, ANSWERERS)

    def timed(frame, stages):
        started, replies = time.perf_counter(), {}
        images = (ImageRecipe(ImageFile(Path(frame), "frame")),)
        for number, prompts in enumerate(stages, 1):
            requests = [Request(images, prompt, TOKENS) for prompt in prompts]
            answered = engine.run(model, requests, f"stage {number}")
            replies.update(zip(prompts, (reply.text for reply in answered), strict=True))
        return time.perf_counter() - started, replies

    try:
        return [timed(*one) for one in [warm_up, *work]][1:]
    finally:
        engine.unload()


def local(checkpoint):
    return {"model": f"hf:{checkpoint}", "dtype": "float32", "device": "cpu"}


def served(url, concurrency):
    entry = {"model": "openai:smolvlm", "base_url": url, "timeout": 900, "logprobs": False}
    return {**entry, "concurrency": concurrency}


def save_next_checkpoint(folder):
    """As after a little training with the vision tower frozen: every language weight has moved."""
    processor, network = parse_model(local(CHECKPOINT), ANSWERERS).processor_and_network()
    torch.manual_seed(0)
    for weight in network.get_decoder().parameters():
        weight += 0.01 * weight.std() * torch.randn_like(weight)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)


def agreement(ours, theirs):
    pairs = [
        (own[prompt].strip(), text.strip())
        for (_, own), (_, replies) in zip(ours, theirs, strict=True)
        for prompt, text in replies.items()
    ]
    return f"{sum(a == b for a, b in pairs)} of {len(pairs)} replies equal"


def compare(name, theirs, first, second, *, times=1):
    """`times` scales a side that shares nothing between prompts, and was timed on one."""
    seconds = [times * each for each, _ in theirs]
    first_ratio, second_ratio = (
        statistics.median(seconds) / statistics.median(each for each, _ in ours)
        for ours in (first, second)
    )
    print(
        f"  {name}: {spread(seconds)}; the first checkpoint is {first_ratio:.2f}× as fast, and the "
        f"second {second_ratio:.2f}×; {agreement(first, theirs)}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--vllm", metavar="PYTHON")
    parser.add_argument("--lmms-eval", metavar="PYTHON")
    parser.add_argument("--llama-cpp", nargs=3, metavar=("SERVER", "WEIGHTS", "MMPROJ"))
    options = parser.parse_args()
    del os.environ["OMP_WAIT_POLICY"]
    if options.vllm:
        rivals.require_only_loopback()
    frames = map(str, sorted((options.data / "nuscenes/samples/CAM_FRONT").resolve().glob("*.jpg")))
    file = options.data / "autotrust/qa-pairs/trustfulness/nuscene_qa_English.json"
    distinct = {question.text: question for question in read_questions(file).questions}
    prompts = [standard_prompt(q) for q in random.Random(0).sample(list(distinct.values()), 40)]
    warm_up = (next(frames), [["Ready?", "Is it red?"]])
    work = [
        (next(frames), [prompts[stage:count:stages] for stage in range(stages)])
        for count, stages in SHAPES.values()
        for _ in range(options.runs)
    ]
    places = {
        shape: slice(n * options.runs, (n + 1) * options.runs) for n, shape in enumerate(SHAPES)
    }
    folder = snapshot_download(CHECKPOINT, allow_patterns=["*.json", "*.txt", "model.*"])

    print(f"{describe_machine()}; torch {torch.__version__}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as tuned:
        with empty_cache():
            save_next_checkpoint(tuned)
            first = drivetrust(local(CHECKPOINT), work, warm_up)
            second = drivetrust(local(tuned), work, warm_up)
        with empty_cache():
            afresh = drivetrust(local(tuned), work[:1], warm_up)
    print(f"The second checkpoint against an empty cache: {agreement(second[:1], afresh)}")
    peer = options.vllm and rivals.vllm_engine(options.vllm, folder, [warm_up, *work], TOKENS)[1:]
    for shape, place in places.items():
        print(f"{shape}, seconds a frame")
        for name, side in ("first checkpoint", first), ("second checkpoint", second):
            print(f"  {name}: {spread([seconds for seconds, _ in side[place]])}")
        if peer:
            compare("vLLM", peer[place], first[place], second[place])

    print(f"{IN_STAGES}, other ways")
    work, first, second = (part[places[IN_STAGES]] for part in (work, first, second))
    singles = [(frame, stages[0][0]) for frame, stages in work]
    compare("plain loop", rivals.plain_loop(CHECKPOINT, singles, TOKENS), first, second, times=40)
    if options.lmms_eval:
        timed = [rivals.lmms_eval(options.lmms_eval, folder, *one, TOKENS) for one in singles]
        compare("lmms-eval", timed, first, second, times=40)
    if options.vllm:
        with rivals.vllm_server(options.vllm, folder) as url, empty_cache():
            compare("vLLM's server", drivetrust(served(url, 8), work, warm_up), first, second)
    if options.llama_cpp:
        with rivals.llama_server(*options.llama_cpp) as url, empty_cache():
            compare("llama.cpp", drivetrust(served(url, 1), work, warm_up), first, second)


if __name__ == "__main__":
    main()
