"""Other ways to ask the same prompts, for `throughput.py`. None counts its start-up."""

import json
import multiprocessing
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
import transformers
from PIL import Image

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "WANDB_MODE": "disabled"}


class PlainLoop:
    """transformers as its documentation shows it: one `generate` call for each prompt."""

    def __init__(self, checkpoint, **processor_options):
        self.processor = transformers.AutoProcessor.from_pretrained(checkpoint, **processor_options)
        self.network = transformers.AutoModelForImageTextToText.from_pretrained(
            checkpoint, dtype=torch.float32
        )

    def inputs(self, frame, prompt):
        content = [{"type": "image"}, {"type": "text", "text": prompt}]
        turn = {"role": "user", "content": content}
        text = self.processor.apply_chat_template([turn], add_generation_prompt=True)
        image = Image.open(frame).convert("RGB")
        return self.processor(text=[text], images=[[image]], return_tensors="pt")

    def ask(self, asked, tokens):
        """The seconds taken, and the replies."""
        started, replies = time.perf_counter(), []
        for frame, prompt in asked:
            inputs = self.inputs(frame, prompt)
            output = self.network.generate(**inputs, max_new_tokens=tokens, do_sample=False)
            new = output[0, inputs["input_ids"].shape[1] :]
            replies.append(self.processor.decode(new, skip_special_tokens=True))
        return time.perf_counter() - started, replies

    @torch.inference_mode()
    def floor(self, frames):
        """The seconds that one encoding and one prefix of each frame take."""
        started = time.perf_counter()
        for frame in frames:
            self.network(**self.inputs(frame, ""), logits_to_keep=1)
        return time.perf_counter() - started


def plain_loop_and_floor(checkpoint, asked, tokens, frames):
    """In a new process, so that none of drivetrust's settings for torch can slow them."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_loop_and_floor, checkpoint, asked, tokens, frames).result()


def _loop_and_floor(checkpoint, asked, tokens, frames):
    loop = PlainLoop(checkpoint)
    return loop.ask(asked, tokens), loop.floor(frames)


_TASK = """\
task: frames
dataset_path: json
dataset_kwargs: {data_files: {test: DATA}}
test_split: test
output_type: generate_until
doc_to_messages: !function functions.messages
doc_to_text: prompt
doc_to_target: prompt
generation_kwargs: {max_new_tokens: TOKENS, temperature: 0, do_sample: false}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
"""
_FUNCTIONS = """\
def messages(doc, lmms_eval_specific_kwargs=None):
    content = [{"type": "image", "url": doc["frame"]}, {"type": "text", "text": doc["prompt"]}]
    return [{"role": "user", "content": content}]
"""


def lmms_eval(python, checkpoint, asked, tokens):
    """The seconds that it reports for `generate` alone, which flatters it, and its replies."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [{"frame": str(frame), "prompt": prompt} for frame, prompt in asked]
        (folder / "data.json").write_text(json.dumps(rows))
        task = _TASK.replace("DATA", json.dumps(str(folder / "data.json")))
        (folder / "task.yaml").write_text(task.replace("TOKENS", str(tokens)))
        (folder / "functions.py").write_text(_FUNCTIONS)
        done = subprocess.run(
            [
                *(python, "-m", "lmms_eval", "--model", "lfm2_5_vl", "--device", "cpu"),
                *("--model_args", f"pretrained={checkpoint},dtype=float32"),
                *("--tasks", "frames", "--include_path", folder, "--batch_size", "1"),
                *("--log_samples", "--output_path", folder / "out"),
            ],
            env={**os.environ, **OFFLINE, "HF_DATASETS_CACHE": str(folder / "datasets")},
            capture_output=True,
            text=True,
            cwd=folder,
        )
        # It exits 0 when it has crashed, so only its replies show that it ran.
        logs = list(folder.glob("out/**/*samples*.jsonl"))
        seconds = re.search(r"Total (?:elapsed )?time: ([\d.]+)", done.stdout + done.stderr)
        if not logs or not seconds:
            raise RuntimeError(f"lmms-eval gave no replies:\n{(done.stdout + done.stderr)[-3000:]}")
        samples = sorted(
            map(json.loads, logs[0].read_text().splitlines()), key=lambda s: s["doc_id"]
        )
    replies = [sample["filtered_resps"] for sample in samples]
    return float(seconds[1]), [r if isinstance(r, str) else r[0] for r in replies]


@contextmanager
def llama_server(program, weights, projector):
    """llama.cpp on loopback with its prompt cache on; gives its address."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        *(program, "--model", weights, "--mmproj", projector, "--offline", "--no-ui"),
        *("--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--ctx-size", "4096"),
        *("--threads", str(torch.get_num_threads())),
    ]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
