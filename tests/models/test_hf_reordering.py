"""Rearranging a network's sums changes no result."""

import pytest
import torch
import transformers as tf

from drivetrust._models import Request
from drivetrust._models.hf._decoding import sample
from drivetrust._models.hf._reordering import decoding_in_place, encoding_tile_by_tile
from hf_asking import ask, spec


def tower(family):
    torch.manual_seed(0)
    config = getattr(tf, f"{family}VisionConfig")(
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=32,
        patch_size=8,
    )
    return getattr(tf, f"{family}VisionModel")(config).eval()


# MLCD's layers also take position embeddings, so they must be left as they are.
@pytest.mark.parametrize(("family", "tiles_at_once"), [("CLIP", 1), ("Siglip", 1), ("MLCD", 3)])
def test_tiles_are_encoded_as_in_one_batch(family, tiles_at_once):
    network, tiles = tower(family), torch.randn(3, 3, 32, 32)
    expected = network(tiles).last_hidden_state
    mlp = next(m for name, m in network.named_modules() if name.endswith("layers.0.mlp"))
    sizes = []
    mlp.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))

    with encoding_tile_by_tile(network):
        torch.testing.assert_close(network(tiles).last_hidden_state, expected)
    assert set(sizes) == {tiles_at_once}

    network(tiles)
    assert sizes[-1] == len(tiles)


def test_a_network_in_8_bits_is_left_as_it_is(tiny_model):
    pytest.importorskip("bitsandbytes")
    network = spec(tiny_model("llava"), quantization="8bit").load().checkpoint.network
    modules = list(network.modules())
    forwards = [module.forward for module in modules]
    with encoding_tile_by_tile(network), decoding_in_place(network):
        assert [module.forward for module in modules] == forwards


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_decoding_attends_to_the_pool_of_keys_and_not_to_a_copy(dtype, tiny_model, monkeypatch):
    answerer = spec(tiny_model("qwen2_vl"), dtype=dtype).load()
    config = answerer.checkpoint.network.config.get_text_config()
    assert config.num_key_value_heads < config.num_attention_heads
    attend, keys = torch.nn.functional.scaled_dot_product_attention, []

    def noting(query, key, *arguments, **options):
        keys.append(key)
        return attend(query, key, *arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", noting)
    ask(answerer, [Request((), "Any cars?", 4)])
    assert len(keys) == 4 * config.num_hidden_layers
    assert len({key.data_ptr() for key in keys}) == config.num_hidden_layers


@pytest.mark.parametrize("top_p", [1.0, 0.9, 0.3])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])  # The second has many ties.
def test_a_seed_draws_the_token_that_multinomial_does(top_p, dtype):
    ours, theirs, scores = (torch.Generator().manual_seed(seed) for seed in (5, 5, 6))
    for spread in torch.linspace(0.1, 8, 200):
        logits = (spread * torch.randn(3000, generator=scores)).to(dtype).float()
        logits[::7] = -torch.inf
        ranked, tokens = logits.softmax(-1).sort(descending=True, stable=True)
        nucleus = ranked * (ranked.cumsum(0) - ranked < top_p)
        expected = tokens[torch.multinomial(nucleus, 1, generator=theirs)]
        assert sample(logits, top_p, ours) == expected
