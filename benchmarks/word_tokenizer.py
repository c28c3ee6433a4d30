"""A tokenizer for networks with random weights: `yes`, `no`, and the words `w0` to `w31999`."""

import tokenizers
import transformers as tf


def word_tokenizer(**named_tokens):
    words = ["<unk>", "yes", "no", *(f"w{number}" for number in range(32000))]
    vocabulary = {word: number for number, word in enumerate(words)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        unk_token="<unk>",
        eos_token="</s>",
        extra_special_tokens=named_tokens,
    )
