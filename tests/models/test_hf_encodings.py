"""What is kept of an encoded image, who may reuse it, and that reuse changes no reply."""

import os
import shutil

import peft
import pytest
import torch

from drivetrust._models import Request
from drivetrust._models.hf import _encodings, _sharing, _vision
from drivetrust._models.hf._encodings import EncodingStore
from drivetrust._models.hf._sharing import SHARING_ARCHITECTURES
from hf_asking import PROMPTS, ask, recipes, spec
from tiny_models import SMOLVLM


@pytest.fixture
def requests(tmp_path):
    wide, tall = recipes(tmp_path)
    return [Request(own, p, 5, ("yes", "no")) for own in [(wide,), (wide, tall)] for p in PROMPTS]


@pytest.fixture
def encoded(monkeypatch):
    """Gives a model's replies, and how often its vision tower ran for them."""
    runs, usual = [], _vision.encoding_tile_by_tile
    monkeypatch.setattr(_vision, "encoding_tile_by_tile", lambda net: runs.append(1) or usual(net))

    def asked(model, requests, **options):
        runs.clear()
        return ask(spec(model, **options).load(), requests), len(runs)

    return asked


@pytest.fixture
def kept(tmp_path):
    return lambda: sorted(file.suffix for file in (tmp_path / "cache" / "encodings").glob("*"))


def tuned(model, folder, change):
    processor, network = spec(model).processor_and_network()
    change(network)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return f"hf:{folder}"


def tune_language(network):
    torch.manual_seed(0)
    for weight in network.get_decoder().layers.parameters():
        weight += 0.02 * torch.randn_like(weight)
    network.config.pad_token_id = 1  # as Trainer does


@pytest.mark.parametrize("architecture", sorted(SHARING_ARCHITECTURES - {"idefics3", "smolvlm"}))
def test_a_fine_tune_with_a_frozen_tower_encodes_nothing(
    architecture, tiny_model, requests, encoded, tmp_path
):
    before, runs = encoded(tiny_model(architecture), requests)
    assert runs == 2
    second = tuned(tiny_model(architecture), tmp_path / "second", tune_language)
    after, runs = encoded(second, requests)
    assert runs == 0 and after != before
    assert encoded(second, requests, encoding_cache_gb=0) == (after, 2)


def test_so_does_one_of_real_weights(requests, encoded, tmp_path):
    encoded(SMOLVLM, requests[:1])
    second = {**SMOLVLM, "model": tuned(SMOLVLM, tmp_path / "second", tune_language)}
    replies, runs = encoded(second, requests[:1])
    assert runs == 0
    assert encoded(second, requests[:1], encoding_cache_gb=0) == (replies, 1)
    shutil.rmtree(tmp_path / "second")


@pytest.mark.parametrize("part", ["vision_tower", "multi_modal_projector", "image_newline"])
def test_one_changed_vision_weight_reuses_nothing(part, tiny_model, requests, encoded, tmp_path):
    def nudge(network):
        weight = next(w for name, w in network.named_parameters() if part in name).view(-1)
        weight[0] = torch.nextafter(weight[0], weight[0] + 1)

    encoded(tiny_model("llava_next"), requests)
    assert encoded(tuned(tiny_model("llava_next"), tmp_path / "second", nudge), requests)[1] == 2


def test_nor_do_other_settings(tiny_model, requests, encoded, tmp_path):
    def earlier_layer(network):
        network.config.vision_feature_layer -= 1

    model = tiny_model("llava")
    encoded(model, requests)
    assert encoded(tuned(model, tmp_path / "second", earlier_layer), requests)[1] == 2
    for options in {"processor": {"do_normalize": False}}, {"dtype": "bfloat16"}:
        assert encoded(model, requests, **options)[1] == 2


@pytest.mark.parametrize(("part", "runs"), [("language_model", 0), ("vision_tower", 2)])
def test_an_adapter_reuses_a_tower_that_it_leaves_alone(
    part, runs, tiny_model, requests, encoded, tmp_path
):
    model = tiny_model("llava")
    before, _ = encoded(model, requests)
    processor, network = spec(model).processor_and_network()
    config = peft.LoraConfig(target_modules=f".*{part}.*v_proj", init_lora_weights=False)
    adapted = peft.get_peft_model(network, config)
    live, count = encoded({"model": adapted, "processor": processor}, requests)
    assert count == runs and live != before
    adapted.save_pretrained(tmp_path / "adapter")
    assert encoded(model, requests, adapter=str(tmp_path / "adapter")) == (live, 0)


def test_a_hooked_tower_shares_nothing(tiny_model, requests, encoded):
    processor, network = spec(tiny_model("llava")).processor_and_network()
    network.model.multi_modal_projector.register_forward_hook(lambda _m, _i, output: 0 * output)
    blinded, _ = encoded({"model": network, "processor": processor}, requests)
    replies, runs = encoded(tiny_model("llava"), requests)
    assert runs == 2 and replies != blinded


def test_another_system_prompt_encodes_nothing(tiny_model, requests, encoded):
    under = [Request(requests[0].images, "Any cars?", 2, system=system) for system in "AB"]
    model = {"model": tiny_model("llava"), "template": "{system} {image} {prompt}"}
    assert encoded(model, under)[1] == 1


def test_what_is_quicker_to_compute_is_not_kept(tiny_model, requests, encoded, kept, monkeypatch):
    with monkeypatch.context() as slow_disk:
        slow_disk.setattr(_encodings, "_DISK_RATE", 1)
        replies, _ = encoded(tiny_model("llava"), requests)
    assert kept() == []
    with monkeypatch.context() as quick_prefix:
        quick_prefix.setattr(_sharing, "is_worth_keeping", lambda *_: False)
        assert encoded(tiny_model("llava"), requests) == (replies, 2)
    assert kept() == [".features"] * 2
    assert encoded(tiny_model("llava"), requests) == (replies, 0)
    assert kept() == [".features"] * 2 + [".prefix"] * 2


def test_damaged_files_are_made_again(tiny_model, requests, encoded, tmp_path):
    first = encoded(tiny_model("llava"), requests)
    for file in (tmp_path / "cache" / "encodings").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert encoded(tiny_model("llava"), requests) == first


def test_a_full_store_gives_up_prefixes_for_features_and_otherwise_only_stale_files(kept, tmp_path):
    folder, tensor = tmp_path / "cache" / "encodings", torch.zeros(25_000)

    def put(*entries):
        store = EncodingStore(folder, 2.5 * tensor.nbytes)
        for key, kind in entries:
            store.put(key, kind, tensor, tensor.nbytes)
        return "".join(sorted(file.stem for file in folder.iterdir()))

    assert put(("a", "prefix"), ("b", "prefix"), ("c", "prefix"), ("d", "features")) == "ad"
    assert put(("e", "features"), ("f", "features"), ("g", "prefix")) == "de"
    os.utime(folder / "d.features", (0, 0))
    assert put(("h", "prefix")) == "eh"
