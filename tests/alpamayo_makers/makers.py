"""Runs in Alpamayo's environment: saves a tiny model, and calls NVIDIA's code directly."""

import importlib
import os
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

COMMIT = "f" * 40
MARKERS = ["im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"]
TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{% if part.type == 'image' %}<|vision_start|><|image_pad|><|vision_end|>"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>\n{% endfor %}"
)
ACTIONS = ["Keep lane", "Slow down", "Turn left"]
REASONS = [" as the road is clear", " for the lead vehicle"]
# Random weights never close an explanation, so these successors are written into them.
GRAMMAR = {
    "<|cot_start|>": ACTIONS,
    **{action: [*REASONS, "<|cot_end|>"] for action in ACTIONS},
    **{reason: ["<|cot_end|>"] for reason in REASONS},
    "<|cot_end|>": ["<|traj_future_start|>"],
}
# Large patches keep NVIDIA's own picture size down to a dozen tokens.
PATCH = 64


def _snapshot(name):
    repository = Path(os.environ["HF_HUB_CACHE"], "models--" + name.replace("/", "--"))
    (repository / "refs").mkdir(parents=True, exist_ok=True)
    (repository / "refs" / "main").write_text(COMMIT)
    return repository / "snapshots" / COMMIT


def _save_backbone():
    symbols = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({symbol: number for number, symbol in enumerate(symbols)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    tokenizer = hf.Qwen2TokenizerFast(tokenizer_object=core)
    tokenizer.add_tokens([f"<|{marker}|>" for marker in MARKERS], special_tokens=True)
    tokenizer.add_tokens(ACTIONS + REASONS)
    ids = {marker: tokenizer.convert_tokens_to_ids(f"<|{marker}|>") for marker in MARKERS}
    size = {"hidden_size": 32, "intermediate_size": 64}
    config = hf.Qwen3VLConfig(
        text_config=size
        | {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1}
        | {"head_dim": 16, "rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2]}},
        vision_config=size
        | {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "patch_size": PATCH}
        | {"deepstack_visual_indexes": [0], "num_position_embeddings": 64},
        image_token_id=ids["image_pad"],
        video_token_id=ids["video_pad"],
        vision_start_token_id=ids["vision_start"],
        vision_end_token_id=ids["vision_end"],
    )
    processor = hf.Qwen3VLProcessor(
        hf.Qwen2VLImageProcessorFast(patch_size=PATCH),
        tokenizer,
        hf.Qwen3VLVideoProcessor(),
        chat_template=TEMPLATE,
    )
    for name in ("Qwen/Qwen3-VL-2B-Instruct", "Qwen/Qwen3-VL-8B-Instruct"):
        config.save_pretrained(_snapshot(name))
        processor.save_pretrained(_snapshot(name))


@torch.no_grad()
def _teach_grammar(model):
    """The first dimensions hold the last token; the others, and so the images, break ties."""
    embeddings, head = model.vlm.get_input_embeddings().weight, model.vlm.lm_head.weight
    reserved = len(GRAMMAR)
    for layer in model.vlm.language_model.layers:
        for projection in (layer.self_attn.o_proj, layer.self_attn.v_proj, layer.mlp.down_proj):
            projection.weight.normal_(std=0.15)
        layer.self_attn.o_proj.weight[:reserved] = layer.mlp.down_proj.weight[:reserved] = 0
    head.normal_(std=0.4)
    head[:, :reserved] = 0
    for state, (token, successors) in enumerate(GRAMMAR.items()):
        row = embeddings[model.tokenizer.convert_tokens_to_ids(token)]
        row[:reserved], row[state] = 0, 4
        head[model.tokenizer.convert_tokens_to_ids(successors), state] = 20


class Makers:
    def __init__(self, package, class_name, weights):
        self.package, self.weights = package, weights
        self.maker = getattr(self._module(f"models.{package}"), class_name)
        self.loading = {} if package == "alpamayo_r1" else {"attn_implementation": "sdpa"}
        self._save()

    def _module(self, name):
        return importlib.import_module(f"{self.package}.{name}")

    def _save(self):
        def part(target, **settings):
            return {"_target_": f"{self.package}.{target}", **settings}

        _save_backbone()
        torch.manual_seed(0)
        config = self.maker.config_class(
            model_dtype="float32",
            attn_implementation="sdpa",
            add_special_tokens=True,
            traj_vocab_size=1000,
            hist_traj_tokenizer_cfg=part("models.delta_tokenizer.DeltaTrajectoryTokenizer"),
            action_space_cfg=part(
                "action_space.unicycle_accel_curvature.UnicycleAccelCurvatureActionSpace",
                accel_std=0.68,
                curvature_std=0.026,
            ),
            diffusion_cfg=part("diffusion.flow_matching.FlowMatching"),
            action_in_proj_cfg=part(
                "models.action_in_proj.PerWaypointActionInProjV2", hidden_size=32, num_enc_layers=1
            ),
            action_out_proj_cfg={"_target_": "torch.nn.Linear"},
        )
        model = self.maker(config)
        _teach_grammar(model)
        model.save_pretrained(_snapshot(self.weights))

    def clip(self, clip_id):
        import physical_ai_av

        interface = physical_ai_av.PhysicalAIAVDatasetInterface("main")
        loader = self._module("load_physical_aiavdataset").load_physical_aiavdataset
        return loader(clip_id, avdi=interface, maybe_stream=False)

    def plan(self, clip_id, seed, dtype, max_tokens=512, **route):
        """As NVIDIA's example does it, from its own loader to its own sampler."""
        helper, data, dtype = self._module("helper"), self.clip(clip_id), getattr(torch, dtype)
        model = self.maker.from_pretrained(self.weights, dtype=dtype, **self.loading)
        labels = {"camera_indices": data["camera_indices"], **route} if self.loading else {}
        tokenized = helper.get_processor(model.tokenizer).apply_chat_template(
            helper.create_message(data["image_frames"].flatten(0, 1), **labels),
            tokenize=True,
            continue_final_message=True,
            return_dict=True,
            return_tensors="pt",
        )
        torch.manual_seed(seed)
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            paths, _, texts = model.sample_trajectories_from_data_with_vlm_rollout(
                {**data, "tokenized_data": tokenized},
                top_p=0.98,
                temperature=0.6,
                num_traj_samples=1,
                max_generation_length=max_tokens,
                return_extra=True,
            )
        return texts["cot"].item(), paths[0, 0, 0, :, :2]
