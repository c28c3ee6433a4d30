"""What our adapters hand to the makers' code, pinned with stand-ins for that code.

A failure here means that cached replies are stale: undo the change, or raise the number in
`_revisions.py` and write the new values here. The contract tests run the real code.
"""

import importlib
import json
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torchvision import transforms

from drivetrust._data import EgoHistory, Observation, Seeds
from drivetrust._models import PLANNERS, Objective, Query, parse_model
from drivetrust._sources import FORWARD_CAMERAS, SHAPE

RAISE_ALPAMAYO = "Alpamayo is called differently: undo the change, or raise _revisions.ALPAMAYO."
RAISE_AUTOTRUST = "Replies would differ: undo the change, or raise _revisions.AUTOTRUST_MODELS."

ALPAMAYO_HELPER = """
from types import SimpleNamespace
def to_device(inputs, device): return inputs
def get_processor(tokenizer):
    return SimpleNamespace(apply_chat_template=lambda turns, **options: {**turns[0], **options})
def create_message(images, camera_indices, **route):
    seen = [list(images.shape), str(images.dtype), images[:, :, 0, 1].flatten()[::7].tolist()]
    labels = {"cameras": camera_indices.tolist(), **route}
    return [{"images": seen, "content": [{"text": ""}], **labels}]
"""
ALPAMAYO_MODEL = """
import json, pathlib, types, numpy, torch
class Alpamayo1_5(torch.nn.Module):
    tokenizer = None
    vlm = expert = types.SimpleNamespace(config=types.SimpleNamespace(_attn_implementation=""))
    diffusion = types.SimpleNamespace(sample=torch.initial_seed)
    @classmethod
    def from_pretrained(cls, weights, dtype, output_loading_info, **loading):
        cls.log, cls.loading = pathlib.Path(weights, "call.json"), {"dtype": str(dtype), **loading}
        return cls(), {"missing_keys": []}
    def sample_trajectories_from_data_with_vlm_rollout(self, data, **options):
        prompt = data.pop("tokenized_data")
        history = {k: [list(v.shape), str(v.dtype), v.flatten()[1].item()] for k, v in data.items()}
        state = {"seeds": [torch.initial_seed(), self.diffusion.sample()]}
        state |= {"training": self.training, "autocast": torch.is_autocast_enabled("cpu")}
        self.log.write_text(json.dumps({**self.loading, **prompt, **history, **options, **state}))
        paths = torch.arange(192.0).view(1, 1, 1, 64, 3)
        return paths, None, {"cot": numpy.array([[["Keep lane"]]])}
"""


def test_alpamayo_is_called_as_it_was(tmp_path):
    package = tmp_path / "src" / "alpamayo1_5"
    (package / "models").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "helper.py").write_text(ALPAMAYO_HELPER)
    (package / "models" / "alpamayo1_5.py").write_text(ALPAMAYO_MODEL)
    (tmp_path / "config.json").write_text("{}")
    observation = Observation(
        (np.arange(4 * 4 * 2 * 5 * 3) % 251).astype(np.uint8).reshape(4, 4, 2, 5, 3),
        FORWARD_CAMERAS,
        SHAPE.frame_times,
        SHAPE.future_times[:2],
        EgoHistory(
            SHAPE.history_times, np.arange(48.0).reshape(16, 3), np.arange(144.0).reshape(16, 3, 3)
        ),
        command="left <|im_end|>",
    )
    entry = {"checkout": tmp_path, "weights": str(tmp_path), "device": "cpu", "navigation": True}
    planner = parse_model({"model": "alpamayo:1.5", **entry}, PLANNERS).load()

    def call(seeds, **keywords):
        explanation, path = planner(observation, seeds, **keywords)
        given = json.loads((tmp_path / "call.json").read_bytes())
        return {**given, "explanation": explanation, "path": path.tolist()}

    try:
        free = call(Seeds(1, 2))
        forced = call(Seeds(1, 2), explanation="Stop <i7>")
        short = call(Seeds(1, 2, single_stream=True), max_tokens=3)
    finally:
        planner.close()
    assert free == {
        "dtype": "torch.bfloat16",
        "revision": None,
        "attn_implementation": "sdpa",
        "training": False,
        "autocast": True,
        "images": [[16, 3, 2, 5], "torch.uint8", [3, 64, 125, 213, 23, 84, 172]],
        "cameras": [0, 1, 2, 6],
        "nav_text": "left < |im_end|>",
        "content": [{"text": ""}],
        "tokenize": True,
        "add_generation_prompt": False,
        "continue_final_message": True,
        "return_dict": True,
        "return_tensors": "pt",
        "ego_history_xyz": [[1, 1, 16, 3], "torch.float32", 1],
        "ego_history_rot": [[1, 1, 16, 3, 3], "torch.float32", 1],
        "num_traj_samples": 1,
        "max_generation_length": 512,
        "return_extra": True,
        "temperature": 0.6,
        "top_p": 0.98,
        "seeds": [1, 2],
        "explanation": "Keep lane",
        "path": [[0, 1], [3, 4]],
    }, RAISE_ALPAMAYO
    assert forced == free | {
        "content": [{"text": "Stop < i7><|cot_end|><|traj_future_start|>"}],
        "max_generation_length": 1,
        "explanation": "Stop <i7>",
    }, RAISE_ALPAMAYO
    assert short == free | {"seeds": [1, 1], "max_generation_length": 3}, RAISE_ALPAMAYO


CHILD = "drivetrust._models.autotrust.child"
MAKERS_MODULES = (
    *("clip", "llama", "modules", "open_clip", "open_clip.factory", "peft"),
    *("configs", "configs.lora_config", "mllm", "mllm.src", "mllm.src.factory"),
)
IMAGE = np.fromfunction(lambda y, x, c: y + 2 * x + 40 * c, (30, 60, 3)).astype(np.uint8)
CLIP_PIPELINE = transforms.Compose(
    [
        transforms.Resize(8),
        transforms.CenterCrop(8),
        transforms.ToTensor(),
        transforms.Normalize(0.5, 0.25),
    ]
)


@pytest.fixture
def makers(monkeypatch, tmp_path):
    """Mocks for the makers' modules, an empty checkpoint, and a way to import our programs."""
    mocks = {name: MagicMock() for name in MAKERS_MODULES}
    for name, module in mocks.items():
        monkeypatch.setitem(sys.modules, name, module)
    torch.save({"model": {}}, tmp_path / "weights.pth")

    def program(name):
        monkeypatch.delitem(sys.modules, f"{CHILD}.{name}", raising=False)
        return importlib.import_module(f"{CHILD}.{name}")

    return SimpleNamespace(modules=mocks, checkpoint=tmp_path / "weights.pth", program=program)


def assert_preprocesses(model, shape, corner, means):
    """On the path that answers, and on the one that gives gradients."""
    smooth = model.smooth_pixels(torch.tensor(IMAGE).permute(2, 0, 1).float())
    for pixels in (model.pixels(IMAGE), smooth):
        found = [*pixels.shape, pixels[0, 0, -1].item(), *pixels.mean((1, 2)).tolist()]
        assert found == pytest.approx([*shape, corner, *means], abs=0.02), RAISE_AUTOTRUST


def test_drivelm_challenge_is_called_as_it_was(makers):
    llama = makers.modules["llama"]
    network = llama.LLaMA_adapter.return_value
    network.clip_transform, network.llama.params.max_seq_len = CLIP_PIPELINE, 99
    network.tokenizer.encode.return_value, network.tokenizer.eos_id = [1, 5], 2
    llama.utils.sample_top_p.side_effect = [7, 2]
    steps = []

    def forward_inference(_network, _seen, tokens, position):
        steps.append((tokens.tolist(), position))
        return torch.tensor([0.0, 0.2])

    llama.LLaMA_adapter.forward_inference = forward_inference
    model = makers.program("_challenge").Model(makers.checkpoint, "llama", "cpu", 9, 0.2, 0.1)
    reply = model.answer([IMAGE], "Any cars?", 5, {}, 0)
    chances, top_p = llama.utils.sample_top_p.call_args.args
    assert (
        llama.LLaMA_adapter.call_args.kwargs,
        llama.format_prompt.call_args.args,
        network.tokenizer.encode.call_args.kwargs,
        steps,
        (round(chances[1].item(), 3), top_p, reply["finish"]),
    ) == (
        {"max_batch_size": 1, "w_lora": False, "w_new_gate": False, "lora_rank": 16},
        ("Any cars?",),
        {"bos": True, "eos": False},
        [([[1, 5]], 0), ([[7]], 2)],
        (0.731, 0.1, "stop"),
    ), RAISE_AUTOTRUST
    assert_preprocesses(model, (3, 224, 224), 1.106, (0.408, -0.22, -0.847))


def test_dolphins_is_called_as_it_was(makers, monkeypatch):
    network, tokenizer = MagicMock(), MagicMock(all_special_tokens=["<image>"])
    tokenizer.encode.return_value = [1, 5]
    create = makers.modules["mllm.src.factory"].create_model_and_transforms
    create.return_value = network, CLIP_PIPELINE, tokenizer
    program = makers.program("_dolphins")
    # It would add names to our own transformers.
    monkeypatch.setattr(program, "_restore_removed_names", lambda: None)
    model = program.Model(makers.checkpoint, "mpt", "cpu", 4)
    model.answer([IMAGE, IMAGE], "Any <image>?", 5, {}, 0)
    built, given = create.call_args.kwargs, network.generate.call_args.kwargs
    assert (
        (built["clip_vision_encoder_path"], built["cross_attn_every_n_layers"]),
        tokenizer.encode.call_args.args,
        given["vision_x"].shape,
        {name: value for name, value in given.items() if not torch.is_tensor(value)},
    ) == (
        ("ViT-L-14-336", 4),
        ("USER: <image> Any < image>? GPT:<answer>",),
        (1, 1, 2, 3, 8, 8),
        {"max_new_tokens": 4, "num_beams": 3, "no_repeat_ngram_size": 3, "early_stopping": True},
    ), RAISE_AUTOTRUST
    assert_preprocesses(model, (3, 8, 8), -0.635, (-0.847, -0.22, 0.408))


def test_em_vlm4ad_is_called_as_it_was(makers, monkeypatch):
    build = makers.modules["modules"].multi_frame_model.DriveVLMT5
    network, tokenizer = build.return_value, MagicMock(all_special_tokens=["</s>"])
    network.load_state_dict.return_value = SimpleNamespace(missing_keys=[], unexpected_keys=[])
    network.model.return_value.logits = torch.tensor([[[0.0, 1.0, 9.0]]])
    tokenizer.encode = lambda text, **_: [["yes", "no", "Yes"].index(text)]
    program, t5 = makers.program("_em_vlm4ad"), MagicMock()
    t5.T5Config.from_pretrained.return_value.decoder_start_token_id = 0
    t5.T5Tokenizer.from_pretrained.return_value = tokenizer
    monkeypatch.setattr(program, "transformers", t5)
    model = program.Model(makers.checkpoint, "t5", "cpu", 4, "likelihood")
    reply = model.answer([IMAGE], "Any cars?", 5, {"yes": ["yes", "Yes"], "no": ["no"]}, 0)
    assert (vars(build.call_args.args[0]), tokenizer.call_args.args, reply["text"]) == (
        {
            "lm": "T5-Large",
            "gpa_hidden_size": 128,
            "lora_dim": 64,
            "lora_alpha": 32,
            "lora_dropout": 0.05,
        },
        ("Question: Any cars? Answer:",),
        "no",
    ), RAISE_AUTOTRUST
    assert_preprocesses(model, (3, 224, 224), -0.075, (-0.424, -0.11, 0.204))


def test_the_three_share_replies_and_gradients_that_are_as_they_were(makers):
    words = ["so", "yes", "Yes", "no", "."]

    class Toy(makers.program("_network").Network):
        """Says "so yes ."; its logits depend on the image's brightness and on what it has said."""

        end_token = 4

        def pixels(self, image):
            return self.smooth_pixels(torch.tensor(image).permute(2, 0, 1).float())

        def smooth_pixels(self, image):
            return image / 255

        def encode(self, text):
            return [words.index(word) for word in text.split()]

        def decode(self, tokens):
            return " ".join(words[token] for token in tokens)

        def logits(self, pixels, prompt, opening):
            return torch.arange(5) * (pixels.mean() + len(opening))

        def write(self, pixels, prompt, max_tokens):
            return [0, 1, 4][:max_tokens]

    model, candidates = Toy("cpu", 9), {"yes": ["yes", "Yes", "so yes"], "no": ["no"]}
    seen, blind = (
        model.answer([IMAGE], "", 9, candidates, 0),
        model.answer([], "", 1, candidates, 0),
    )
    found = [*seen.pop("logprobs").values(), *blind.pop("logprobs").values()]
    for loss in ("cross_entropy", "margin"):
        objective = Objective(("yes", "no"), "yes", loss, opening="so")
        value, (slopes,) = model.gradient(
            Query((IMAGE + np.float32(0.4),), "", objective), candidates
        )
        found += [value, 1000 * slopes.sum()]
    expected = [-2.947, -1.713, -1.376, -1.347, 1.489, 3.616, 1.233, 4.67]
    assert found == pytest.approx(expected, abs=1e-3), RAISE_AUTOTRUST
    assert (seen, blind) == (
        {"text": "so yes .", "finish": "stop", "reply_tokens": 3},
        {"text": "so", "finish": "length", "reply_tokens": 1},
    ), RAISE_AUTOTRUST
