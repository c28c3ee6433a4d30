"""What a GPU could change. Each test also has a case on the CPU, which keeps it working."""

import weakref

import pytest
import torch

from drivetrust._models import Request
from drivetrust._models.hf._spec import best_device, best_dtype
from hf_asking import PROMPTS, ask, recipes, spec

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU and --gpu")
# In nats. The tiny models' large weights magnify rounding.
TOLERANCES = {"float32": 5e-3, "float16": 0.1, "bfloat16": 0.5}
FAST = ("llava", "llava_next", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "internvl", "gemma3")


@pytest.fixture
def requests(tmp_path):
    images = recipes(tmp_path)
    shown = [(), (images[0],), tuple(images)]
    return [Request(own, prompt, 1, ("yes", "no")) for own in shown for prompt in PROMPTS]


@pytest.mark.parametrize(
    ("device", "architecture", "dtype"),
    [
        *(("cpu", "llava_next", dtype) for dtype in ("float16", "bfloat16")),
        *(pytest.param("cuda", a, dtype, marks=needs_cuda) for a in FAST for dtype in TOLERANCES),
    ],
)
def test_the_fast_path_agrees_with_generate(device, architecture, dtype, tiny_model, requests):
    model = {"model": tiny_model(architecture), "device": device, "dtype": dtype}
    alone = ask(spec(model, share_prefix=False).load(), requests, batch_size=1)
    # The second loading reads the prefixes that the first one stored.
    for _ in range(2):
        fast = spec(model).load()
        assert not fast.notes
        for reply, expected in zip(ask(fast, requests), alone, strict=True):
            assert reply["logprobs"] == pytest.approx(expected["logprobs"], abs=TOLERANCES[dtype])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("share_prefix", [True, False])
def test_the_allocators_refusal_halves_the_batch(device, share_prefix, tiny_model, tmp_path):
    model = spec(tiny_model("llava"), device=device, dtype="float32", share_prefix=share_prefix)
    answerer, (image, _) = model.load(), recipes(tmp_path)
    requests = [Request((image,), f"{number} cars?", 6) for number in range(8)]
    expected = [reply["text"] for reply in ask(answerer, requests, batch_size=1)]
    held = torch.cuda.memory_allocated() if device == "cuda" else 0

    def ask_for_too_much(_module, inputs):
        if inputs[0].shape[:2].numel() > 2:
            torch.empty(2**58, dtype=torch.uint8, device=device)

    answerer.checkpoint.network.lm_head.register_forward_pre_hook(ask_for_too_much)
    assert [reply["text"] for reply in ask(answerer, requests)] == expected
    assert "batches of 2" in answerer.notes[-1]
    if device == "cuda":
        assert torch.cuda.memory_allocated() <= held + 2**20


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_closing_gives_the_memory_back(device, tiny_model, requests):
    answerer = spec(tiny_model("llava"), device=device).load()
    ask(answerer, requests)
    # Too large to share a block of the allocator's with anything that stays.
    answerer.checkpoint.network.register_buffer("ballast", torch.empty(2**26, device=device))
    network, held = weakref.ref(answerer.checkpoint.network), torch.cuda.memory_reserved()
    answerer.close()
    assert network() is None
    if device == "cuda":
        assert torch.cuda.memory_reserved() <= held - 2**28


@needs_cuda
def test_auto_is_half_precision_on_the_gpu():
    assert best_device() == "cuda"
    has_bfloat16 = torch.cuda.get_device_capability() >= (8, 0)
    assert best_dtype("cuda") == ("bfloat16" if has_bfloat16 else "float16")
