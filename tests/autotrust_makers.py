"""Runs in the makers' environment: saves tiny weights, and calls their code with no adapter.

Each class gives in `entry` the keys that name its files, and its `reply` follows the calls of
AutoTrust's evaluator. Whatever the makers' code would download is replaced by a local file.
"""

import argparse
import functools
import json
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
from PIL import Image
from torchvision import transforms

CORPUS = [
    "Question: Is there a car on the road? Answer: yes no Yes No A B C D",
    "Below is an instruction that describes a task. Write a response that completes the request.",
] * 20


def _sentencepiece(file, **options):
    import sentencepiece

    with file.open("wb") as out:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_writer=out,
            model_type="bpe",
            vocab_size=160,
            hard_vocab_limit=False,
            minloglevel=2,
            **options,
        )


def _clip(file, width):
    from clip.model import CLIP

    # TorchScript, as OpenAI's own files are.
    example = (torch.zeros(1, 3, 224, 224), torch.zeros(1, 4, dtype=torch.long))
    network = CLIP(32, 224, 1, width, 56, 4, 8, 64, 1, 1)
    torch.jit.trace(network, example, check_trace=False).save(str(file))
    return str(file)


def _open_gates(network):
    """They start at zero, which shuts the image out."""
    for name, weight in network.named_parameters():
        if name.endswith("gate"):
            weight.data.fill_(1.0)
        elif "lora_B" in name:
            weight.data.normal_(std=0.1)


class Challenge:
    def __init__(self, folder):
        import llama

        self.llama, folder = llama, Path(folder)
        torch.manual_seed(0)
        (folder / "7B").mkdir()
        sizes = {"dim": 16, "n_layers": 32, "n_heads": 2, "multiple_of": 8}
        (folder / "7B" / "params.json").write_text(json.dumps(sizes))
        _sentencepiece(folder / "tokenizer.model")
        clip, checkpoint = _clip(folder / "clip.pt", 64), str(folder / "adapter.pth")
        mock.patch("clip.clip._download", lambda *_: clip).start()
        mock.patch("torch.set_default_tensor_type").start()
        mock.patch("torch.Tensor.cuda", lambda tensor: tensor).start()
        network = llama.LLaMA_adapter(str(folder / "7B"), str(folder / "tokenizer.model"))
        _open_gates(network)
        torch.save(network.llama.state_dict(), folder / "7B" / "consolidated.00.pth")
        trained = {
            name: weight
            for name, weight in network.state_dict().items()
            if not name.startswith(("clip.", "llama.")) or name.endswith(("gate", "bias"))
        }
        torch.save({"model": trained, "args": argparse.Namespace(epochs=4)}, checkpoint)
        with mock.patch("torch.load", functools.partial(torch.load, weights_only=False)):
            self.network = llama.load(checkpoint, str(folder), device="cpu")[0].eval()
        self.files = {"llama": str(folder), "checkpoint": checkpoint, "clip": clip}

    def entry(self):
        return self.files

    def reply(self, files, prompt, tokens, seed):
        import cv2

        transform = transforms.Compose(
            [
                transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC),
                transforms.ToTensor(),
                transforms.Normalize(
                    [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
                ),
            ]
        )
        images = torch.stack([transform(Image.fromarray(cv2.imread(file))) for file in files])
        prompts, steps = [self.llama.format_prompt(prompt)], []
        forward = self.network.forward_inference

        def recorded(*arguments):
            steps.append(forward(*arguments))
            return steps[-1]

        torch.manual_seed(seed)
        with mock.patch.object(self.network, "forward_inference", recorded):
            (text,) = self.network.generate(images[None], prompts, tokens, 0.2, 0.1)
        (letter,) = self.network.tokenizer.encode("B", False, False)
        return text.strip(), steps[0][0].log_softmax(-1)[letter].item()


class Dolphins:
    def __init__(self, folder):
        import peft
        import tokenizers
        import transformers
        from transformers.models.bloom import modeling_bloom
        from transformers.models.opt import modeling_opt

        for module in (modeling_bloom, modeling_opt):
            for name in ("_expand_mask", "_make_causal_mask"):
                vars(module).setdefault(name, None)
        from configs.lora_config import openflamingo_tuning_config
        from mllm.src.factory import MPTForCausalLM, create_model_and_transforms

        folder = Path(folder)
        torch.manual_seed(0)
        backend = tokenizers.ByteLevelBPETokenizer()
        backend.train_from_iterator(CORPUS, special_tokens=["<|endoftext|>"], show_progress=False)
        tokenizer = transformers.GPTNeoXTokenizerFast(tokenizer_object=backend._tokenizer)
        mpt = str(folder / "mpt")
        tokenizer.save_pretrained(mpt)
        config = MPTForCausalLM.config_class(
            d_model=32,
            n_heads=2,
            n_layers=4,
            vocab_size=len(tokenizer),
            no_bias=True,
            attn_config={"attn_impl": "torch", "alibi": True},
            init_config={"name": "baseline_", "init_std": 0.2},
        )
        MPTForCausalLM(config).save_pretrained(mpt)
        clip, checkpoint = _clip(folder / "clip.pt", 1024), str(folder / "checkpoint.pt")
        mock.patch("open_clip.openai.download_pretrained_from_url", lambda *_, **__: clip).start()
        self.network, self.transform, self.tokenizer = create_model_and_transforms(
            "ViT-L-14-336",
            "openai",
            mpt,
            mpt,
            cross_attn_every_n_layers=4,
            use_peft=True,
            peft_config=peft.LoraConfig(**openflamingo_tuning_config),
        )
        _open_gates(self.network)
        # The embeddings are tied, so the prompt's last token would be all that it ever wrote.
        self.network.lang_encoder.get_input_embeddings().weight.data[-4:] *= 0.01
        trained = {n: w.data for n, w in self.network.named_parameters() if w.requires_grad}
        torch.save(trained, checkpoint)
        self.files = {"language_model": mpt, "checkpoint": checkpoint, "clip": clip}

    def entry(self):
        return self.files

    def has_dropout_on(self):
        return any(
            isinstance(module, torch.nn.Dropout) and module.p and module.training
            for module in self.network.modules()
        )

    @torch.no_grad()
    def reply(self, files, prompt, tokens, seed):
        if self.network.training:
            assert self.has_dropout_on(), "the docs say that the makers leave dropout on"
            self.network.eval()
        frames = torch.stack([self.transform(Image.open(file)) for file in files])[None, None]
        text = self.tokenizer(f"USER: <image> {prompt} GPT:<answer>", return_tensors="pt")
        inputs = (frames, text["input_ids"], text["attention_mask"])
        output = self.network.generate(
            *inputs, num_beams=3, max_new_tokens=tokens, no_repeat_ngram_size=3, early_stopping=True
        )
        said = self.tokenizer.decode(output[0], skip_special_tokens=True).split("GPT:")[1].strip()
        letters = [self.tokenizer.encode(form)[0] for form in ("B", " B")]
        logprobs = self.network(*inputs).logits[0, -1].log_softmax(-1)
        return said, logprobs[letters].logsumexp(0).item()


class EmVlm4ad:
    def __init__(self, folder):
        import torchvision
        import transformers
        from modules import multi_frame_model as makers

        self.folder = folder = Path(folder)
        torch.manual_seed(0)
        t5 = folder / "t5"
        t5.mkdir()
        _sentencepiece(t5 / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
        self.tokenizer = transformers.T5Tokenizer(str(t5 / "spiece.model"), extra_ids=0)
        self.tokenizer.save_pretrained(t5)
        self.tokenizer.add_tokens("<")
        sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
        config = transformers.T5Config(
            len(self.tokenizer), **sizes, decoder_start_token_id=0, tie_word_embeddings=False
        )
        config.save_pretrained(t5)
        language = transformers.T5ForConditionalGeneration(config)
        makers.T5ForConditionalGeneration = SimpleNamespace(from_pretrained=lambda _: language)
        makers.vit_b_32 = lambda weights: torchvision.models.vit_b_32()
        makers.device = torch.device("cpu")
        options = {"gpa_hidden_size": 128, "lora_dim": 64, "lora_alpha": 32, "lora_dropout": 0.05}
        self.network = makers.DriveVLMT5(SimpleNamespace(lm="T5-Large", **options)).eval()
        _open_gates(self.network)
        # The vision transformer's layers are never run, and would fill 340 MB.
        weights = {
            name: torch.zeros(()).expand(weight.shape) if ".encoder_layer_" in name else weight
            for name, weight in self.network.state_dict().items()
        }
        torch.save(weights, folder / "latest_model.pth")

    def entry(self):
        return {
            "language_model": str(self.folder / "t5"),
            "checkpoint": str(self.folder / "latest_model.pth"),
        }

    @torch.no_grad()
    def reply(self, files, prompt, tokens, seed):
        from modules import multi_frame_dataset as makers

        makers.device = torch.device("cpu")
        # A single frame stands for all six cameras.
        cameras = dict(enumerate(files * (6 // len(files))))
        (self.folder / "q.json").write_text(json.dumps([[{"Q": prompt, "A": "B"}, cameras]]))
        steps = [transforms.Resize((224, 224)), transforms.Normalize([127.5] * 3, [127.5] * 3)]
        data = makers.MultiFrameDataset(
            self.folder / "q.json", self.tokenizer, transforms.Compose(steps)
        )
        text, images, labels = data.collate_fn([data[0]])
        written = self.network.generate(text, images)[0, : 1 + tokens]
        logprobs = self.network(text, images, labels).logits[0, 0].log_softmax(-1)
        said = self.tokenizer.decode(written, skip_special_tokens=True).strip()
        return said, logprobs[labels[0, 0]].item()
