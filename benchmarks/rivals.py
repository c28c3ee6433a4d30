"""Other ways to ask the same prompts, for `throughput.py`. None counts its start-up."""

import json
import multiprocessing
import os
import re
import socket
import subprocess
import sys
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
# Its default blocks of 128 tokens would compute the end of each image again for every prompt.
_VLLM_OPTIONS = {"dtype": "float32", "max_model_len": 2048, "block_size": 32}


def plain_loop(checkpoint, asked, tokens):
    """In a new process, so that none of drivetrust's settings for torch can slow it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_loop, checkpoint, asked, tokens).result()


def _loop(checkpoint, asked, tokens):
    """transformers as its documentation shows it: one `generate` call for each prompt."""
    processor = transformers.AutoProcessor.from_pretrained(checkpoint)
    network = transformers.AutoModelForImageTextToText.from_pretrained(
        checkpoint, dtype=torch.float32
    )
    timed = []
    for frame, prompt in asked:
        started = time.perf_counter()
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
        text = processor.apply_chat_template([turn], add_generation_prompt=True)
        image = Image.open(frame).convert("RGB")
        inputs = processor(text=[text], images=[[image]], return_tensors="pt")
        output = network.generate(**inputs, max_new_tokens=tokens, do_sample=False)
        new = output[0, inputs["input_ids"].shape[1] :]
        reply = processor.decode(new, skip_special_tokens=True)
        timed.append((time.perf_counter() - started, {prompt: reply}))
    return timed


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


def lmms_eval(python, checkpoint, frame, prompt, tokens):
    """The seconds that it reports for `generate` alone, which flatters it, and its reply."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [{"frame": frame, "prompt": prompt}]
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
        reply = json.loads(logs[0].read_text())["filtered_resps"]
    return float(seconds[1]), {prompt: reply if isinstance(reply, str) else reply[0]}


def require_only_loopback():
    if others := [name for _, name in socket.if_nameindex() if name != "lo"]:
        raise SystemExit(f"vLLM could reach out through {others[0]}; see how to run this script.")


def _vllm_environment(python):
    return {
        **OFFLINE,
        # By default it reports usage, and finds its own address through a public name server.
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_CPU_NUM_OF_RESERVED_CPU": "0",  # By default it leaves one core idle.
        "VLLM_CPU_KVCACHE_SPACE": "2",
        # As its manual advises.
        "LD_PRELOAD": f"libtcmalloc_minimal.so.4:{Path(python).parents[1] / 'lib/libiomp5.so'}",
    }


def vllm_engine(python, checkpoint, work, tokens):
    """vLLM at its fastest: called directly, with its prefix cache, compiled."""
    with tempfile.TemporaryDirectory() as folder:
        order = Path(folder, "order.json")
        asked = {"checkpoint": checkpoint, "options": _VLLM_OPTIONS, "work": work, "tokens": tokens}
        order.write_text(json.dumps(asked))
        subprocess.run(
            [python, Path(__file__).with_name("vllm_engine.py"), order],
            env={**os.environ, **_vllm_environment(python)},
            stdout=sys.stderr,
            check=True,
        )
        return json.loads(order.read_bytes())


def vllm_server(python, checkpoint):
    options = (f"--{name.replace('_', '-')}={value}" for name, value in _VLLM_OPTIONS.items())
    command = [python, "-m", "vllm.entrypoints.openai.api_server", "--model", checkpoint, *options]
    return _serving(
        [*command, "--served-model-name", "smolvlm", "--skip-mm-profiling"],
        _vllm_environment(python),
    )


def llama_server(program, weights, projector):
    """With its prompt cache on."""
    command = [
        *(program, "--model", weights, "--mmproj", projector, "--offline", "--no-ui"),
        *("--parallel", "1", "--ctx-size", "4096", "--threads", str(torch.get_num_threads())),
    ]
    return _serving(command, {})


@contextmanager
def _serving(command, environment):
    """Starts a server on loopback, and gives its address."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port)],
        env={**os.environ, **environment},
        stdout=sys.stderr,
    ) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            else:
                raise SystemExit(f"{command[0]} did not start its server.")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()
