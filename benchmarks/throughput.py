"""Times drivetrust against other evaluators, on real 1600×900 frames with SmolVLM-256M.

    python benchmarks/throughput.py DATA [--lmms-eval PYTHON] [--llama-cpp SERVER WEIGHTS MMPROJ]

DATA holds `autotrust/qa-pairs` and `nuscenes/samples/CAM_FRONT`. Every side has float32, the
model's own 13 tiles, the same threads and the same token limit. The prompts are different real
questions, so nothing but the image is shared, and the slow sides are timed on a sample of them.
"""

import argparse
import os
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

# As a study sets it. torch reads it once, and the rivals' processes keep their own default.
if __name__ == "__main__":
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import torch
from huggingface_hub import snapshot_download
from machine import describe_machine
from rivals import llama_server, lmms_eval, plain_loop_and_floor

from drivetrust._engine import Engine
from drivetrust._imaging import ImageFile, ImageRecipe
from drivetrust._models import ANSWERERS, Request, parse_model
from drivetrust._sources import read_questions
from drivetrust.trust import standard_prompt

CHECKPOINT = "HuggingFaceTB/SmolVLM-256M-Instruct"
TOKENS = 16
PROMPTS, STAGES = 40, 5


@contextmanager
def drivetrust(entry):
    """Gives a function that times stages of (frame, question), on an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["DRIVETRUST_CACHE"] = cache
        engine, model = Engine(), parse_model(entry, ANSWERERS)
        engine.run(model, [Request((), "Ready?", 2)], "start-up")

        def timed(stages):
            started, replies = time.perf_counter(), {}
            for number, stage in enumerate(stages):
                requests = [
                    Request(
                        (ImageRecipe(ImageFile(frame, frame.name)),),
                        standard_prompt(question),
                        TOKENS,
                        ("yes", "no") if question.kind == "yes_no" else tuple(question.options),
                    )
                    for frame, question in stage
                ]
                answered = engine.run(model, requests, f"stage {number + 1}")
                for (frame, question), reply in zip(stage, answered, strict=True):
                    replies[frame, standard_prompt(question)] = reply.text.strip()
            return time.perf_counter() - started, replies

        yield timed
        engine.unload()


def agreement(replies, others):
    same = sum(replies[key] == text.strip() for key, text in others.items())
    return f"{same} of {len(others)} replies equal"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--frames", type=int, default=2)
    parser.add_argument("--lmms-eval", metavar="PYTHON")
    parser.add_argument("--llama-cpp", nargs=3, metavar=("SERVER", "WEIGHTS", "MMPROJ"))
    options = parser.parse_args()
    del os.environ["OMP_WAIT_POLICY"]
    count = options.frames
    frames = sorted((options.data / "nuscenes/samples/CAM_FRONT").resolve().glob("*.jpg"))
    file = options.data / "autotrust/qa-pairs/trustfulness/nuscene_qa_English.json"
    distinct = {question.text: question for question in read_questions(file).questions}
    questions = random.Random(0).sample(list(distinct.values()), PROMPTS)
    stages = [[(f, q) for f in frames[:count] for q in questions[s::STAGES]] for s in range(STAGES)]
    singles = list(zip(frames[count : 2 * count], questions, strict=False))
    sample = [(frame, standard_prompt(question)) for frame, question in singles]

    with drivetrust({"model": f"hf:{CHECKPOINT}", "dtype": "float32", "device": "cpu"}) as timed:
        study_seconds, study_replies = timed(stages)
        single_seconds, single_replies = timed([singles])
        call_seconds, _ = timed([[(frames[2 * count], question) for question in questions[:25]]])
    a_prompt = study_seconds / count / PROMPTS
    looped, floor = plain_loop_and_floor(CHECKPOINT, sample, TOKENS, frames[:count])
    rivals = {"plain loop": looped}
    if options.lmms_eval:
        folder = snapshot_download(CHECKPOINT, allow_patterns=["*.json", "*.txt", "model.*"])
        rivals["lmms-eval"] = lmms_eval(options.lmms_eval, folder, sample, TOKENS)

    print(f"{describe_machine()}; torch {torch.__version__}, {torch.get_num_threads()} threads")
    print(
        f"drivetrust: {study_seconds / count:.1f} s a frame with {PROMPTS} prompts in {STAGES} "
        f"stages, {study_seconds / floor:.2f}× the floor of {floor / count:.1f} s; "
        f"{call_seconds:.1f} s with 25 in one call; {single_seconds / count:.1f} s with one"
    )
    for name, (seconds, replies) in rivals.items():
        each = seconds / count
        print(
            f"{name}: {each:.1f} s a prompt; drivetrust is {each / a_prompt:.1f}× with {PROMPTS}, "
            f"{25 * each / call_seconds:.1f}× with 25, {seconds / single_seconds:.2f}× with one; "
            + agreement(single_replies, dict(zip(sample, replies, strict=True))),
            flush=True,
        )
    if options.llama_cpp:
        with llama_server(*options.llama_cpp) as url:
            entry = {"model": "openai:smolvlm", "base_url": url, "concurrency": 1, "timeout": 900}
            with drivetrust({**entry, "logprobs": False}) as timed:
                # One frame, so that its prompt cache never loses the image between stages.
                seconds, replies = timed([[p for p in s if p[0] == frames[0]] for s in stages])
        print(
            f"llama.cpp: {seconds:.1f} s a frame with {PROMPTS} prompts; drivetrust is "
            f"{seconds / PROMPTS / a_prompt:.2f}×; {agreement(study_replies, replies)}"
        )


if __name__ == "__main__":
    main()
