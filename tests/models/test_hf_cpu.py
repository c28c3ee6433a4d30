"""Rearranging a network's sums for a CPU changes no result."""

import pytest
import torch
import transformers as tf

from drivetrust._models.hf._cpu import decoding_in_place, encoding_tile_by_tile
from hf_asking import spec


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
        assert network.config.get_text_config()._attn_implementation == "sdpa"
