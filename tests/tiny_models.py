"""Real architectures with tiny random weights, saved as a user's checkpoint would be."""

import tokenizers
import torch
import transformers as tf

SMOLVLM = {
    "model": "hf:HuggingFaceTB/SmolVLM-256M-Instruct",
    "processor": {"do_image_splitting": False},
}

# Large initial weights make replies depend strongly on every input and position.
TEXT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "initializer_range": 0.3,
}
VISION = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 28,
    "patch_size": 14,
}


def chat_template(image):
    return (
        "{% for m in messages %}USER: {% for c in m['content'] %}{% if c['type'] == 'image' %}"
        + image
        + "{% else %}{{ c['text'] }}{% endif %}{% endfor %}{% endfor %} ASSISTANT:"
    )


def byte_tokenizer(**named_tokens):
    """One token a byte, and whole tokens for yes and no."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: number for number, token in enumerate([*alphabet, "Ye", "Yes", "No"])}
    merges = [("Y", "e"), ("Ye", "s"), ("N", "o")]
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<pad>",
        extra_special_tokens=named_tokens,
    )


def text_config(tokenizer, **changes):
    tokens = {f"{n}_token_id": getattr(tokenizer, f"{n}_token_id") for n in ("bos", "eos", "pad")}
    return {**TEXT, **tokens, "vocab_size": len(tokenizer), **changes}


def _llava(tiled, **text):
    tokenizer = byte_tokenizer(image_token="<image>")
    size = {"size": {"shortest_edge": 28}, "crop_size": {"height": 28, "width": 28}}
    grids = {"image_grid_pinpoints": [[28, 56], [56, 28], [56, 56]]} if tiled else {}
    processor = (tf.LlavaNextProcessor if tiled else tf.LlavaProcessor)(
        (tf.LlavaNextImageProcessor if tiled else tf.CLIPImageProcessor)(**size, **grids),
        tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=chat_template("<image>\n"),
    )
    config = (tf.LlavaNextConfig if tiled else tf.LlavaConfig)(
        vision_config=tf.CLIPVisionConfig(**VISION),
        text_config=tf.MistralConfig(**text_config(tokenizer, **{"sliding_window": None, **text})),
        image_token_index=tokenizer.image_token_id,
        **grids,
    )
    return processor, config


def _qwen(family, vision, patch_size=14, **rope):
    tokenizer = byte_tokenizer(
        image_token="<|image_pad|>",
        video_token="<|video_pad|>",
        vision_start_token="<|vision_start|>",
        vision_end_token="<|vision_end|>",
    )
    size = {"shortest_edge": 56 * 56, "longest_edge": 168 * 168}
    processor = getattr(tf, f"{family}Processor")(
        tf.Qwen2VLImageProcessor(size=size, patch_size=patch_size),
        tokenizer,
        tf.Qwen3VLVideoProcessor() if family == "Qwen3VL" else tf.Qwen2VLVideoProcessor(),
        chat_template=chat_template("<|vision_start|><|image_pad|><|vision_end|>"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2], **rope}
    markers = ("image", "video", "vision_start", "vision_end")
    config = getattr(tf, f"{family}Config")(
        text_config=text_config(tokenizer, rope_parameters=rope),
        vision_config={"depth": 2, "num_heads": 2, "hidden_size": 32, **vision},
        **{f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in markers},
    )
    return processor, config


_SQUARE = {"size": {"height": 28, "width": 28}}
# BLIP's own initial weights for vision are all but zero.
_BLIP_VISION = {**VISION, "initializer_range": 0.05}
_BERT = {
    "hidden_size": 32,
    "encoder_hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.2,
}


def _token_ids(tokenizer):
    return {k: v for k, v in text_config(tokenizer).items() if k not in TEXT}


def _blip2(family, **text):
    tokenizer = byte_tokenizer()
    processor = tf.Blip2Processor(tf.BlipImageProcessor(**_SQUARE), tokenizer, num_query_tokens=4)
    start = {"decoder_start_token_id": tokenizer.pad_token_id} if family is tf.T5Config else {}
    config = tf.Blip2Config(
        vision_config=_BLIP_VISION,
        qformer_config=_BERT,
        text_config=family(**text, **start, **_token_ids(tokenizer)),
        num_query_tokens=4,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    return processor, config


def _blip_vqa():
    tokenizer = byte_tokenizer()
    text = {**_BERT, **_token_ids(tokenizer), "sep_token_id": tokenizer.eos_token_id}
    processor = tf.BlipProcessor(tf.BlipImageProcessor(**_SQUARE), tokenizer)
    return processor, tf.BlipConfig(text_config=text, vision_config=_BLIP_VISION)


def _mllama():
    tokenizer = byte_tokenizer(image_token="<|image|>")
    processor = tf.MllamaProcessor(
        tf.MllamaImageProcessor(**_SQUARE), tokenizer, chat_template=chat_template("<|image|>")
    )
    vision = {k.removeprefix("num_") if "heads" in k else k: v for k, v in VISION.items()}
    vision.update(num_global_layers=1, intermediate_layers_indices=[0], vision_output_dim=64)
    config = tf.MllamaConfig(
        vision_config=vision,
        text_config=text_config(tokenizer, cross_attention_layers=[1]),
        image_token_index=tokenizer.image_token_id,
    )
    return processor, config


def _internvl(text_model, **text):
    tokenizer = byte_tokenizer(
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<IMG_CONTEXT>",
        video_token="<video>",
    )
    processor = tf.InternVLProcessor(
        tf.GotOcr2ImageProcessor(size={"height": 56, "width": 56}, max_patches=4),
        tokenizer,
        tf.InternVLVideoProcessor(),
        image_seq_length=4,
        chat_template=chat_template("<IMG_CONTEXT>\n"),
    )
    config = tf.InternVLConfig(
        vision_config={**VISION, "image_size": 56},
        text_config=text_model(**text_config(tokenizer, **text)),
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
    )
    return processor, config


def _gemma3():
    """Its window is longer than an image's tokens, and shorter than most prompts."""
    tokenizer = byte_tokenizer(
        boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>"
    )
    processor = tf.Gemma3Processor(
        tf.Gemma3ImageProcessor(size={"height": 56, "width": 56}),
        tokenizer,
        chat_template="{{ bos_token }}" + chat_template("<start_of_image>"),
        image_seq_length=4,
    )
    text = text_config(
        tokenizer,
        sliding_window=24,
        layer_types=["sliding_attention", "full_attention"],
        query_pre_attn_scalar=16,
    )
    config = tf.Gemma3Config(
        vision_config={**VISION, "image_size": 56, "vision_use_head": False},
        text_config=text,
        mm_tokens_per_image=4,
        tie_word_embeddings=False,
        **{
            f"{n}_token_index": getattr(tokenizer, f"{n}_token_id") for n in ("boi", "eoi", "image")
        },
    )
    return processor, config


_DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}
_T5 = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
_OPT = {"hidden_size": 32, "ffn_dim": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_MERGED = {"intermediate_size": 64, "out_hidden_size": 32}
_DEEP_STACK = {"patch_size": 16, "deepstack_visual_indexes": [0], "num_position_embeddings": 64}

BUILDERS = {
    "llava": lambda: _llava(tiled=False),
    "llava_next": lambda: _llava(tiled=True),
    "windowed": lambda: _llava(tiled=True, sliding_window=16),
    "qwen2_vl": lambda: _qwen("Qwen2VL", {"embed_dim": 32}),
    "qwen2_5_vl": lambda: _qwen("Qwen2_5_VL", {**_MERGED, "fullatt_block_indexes": [1]}),
    "qwen3_vl": lambda: _qwen("Qwen3VL", {**_MERGED, **_DEEP_STACK}, 16, mrope_interleaved=True),
    "blip2_t5": lambda: _blip2(tf.T5Config, **_T5, initializer_factor=2.0),
    "blip2_opt": lambda: _blip2(tf.OPTConfig, **_OPT, init_std=0.3),
    "blip": _blip_vqa,
    "mllama": _mllama,
    "internvl": lambda: _internvl(tf.Qwen2Config, rope_parameters={**_DYNAMIC_ROPE}),
    "internvl_qwen3": lambda: _internvl(tf.Qwen3Config),
    "gemma3": _gemma3,
}


def network_class(config):
    asks = config.model_type == "blip"
    return tf.AutoModelForVisualQuestionAnswering if asks else tf.AutoModelForImageTextToText


def save_tiny_model(architecture, folder, seed=0):
    processor, config = BUILDERS[architecture]()
    torch.manual_seed(seed)
    network = network_class(config).from_config(config)
    for name, weight in network.named_parameters():
        # These start at zero, which shuts the image out.
        if name.endswith(("_gate", "query_tokens", "mm_input_projection_weight")):
            weight.data.normal_(1.0)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_tiny_adapter(model_folder, folder, seed=0, modules=("q", "v")):
    """A LoRA adapter whose weights, unlike a new one's, change the replies."""
    import peft

    network = tf.AutoModelForImageTextToText.from_pretrained(model_folder)
    torch.manual_seed(seed)
    config = peft.LoraConfig(r=4, target_modules=list(modules), init_lora_weights=False)
    peft.get_peft_model(network, config).save_pretrained(folder)
    return folder
