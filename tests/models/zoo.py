"""Models as people have them: six pretrained, and many architectures with small random weights.

Each entry gives a module and its keyword arguments, or its one argument.
"""

import functools
import importlib
import sys
from unittest import mock

import torch

# timm imports torchvision only for its data pipeline, and conda-forge has none for this PyTorch.
PARTS = ("", ".datasets", ".ops", ".ops.misc", ".transforms", ".transforms.functional")
sys.modules.update({f"torchvision{part}": mock.MagicMock() for part in PARTS})
timm = importlib.import_module("timm")
for part in PARTS:
    del sys.modules[f"torchvision{part}"]
transformers = importlib.import_module("transformers")


def tokens(count, vocabulary=90, batch=2):
    return torch.randint(3, vocabulary, (batch, count))


def text(count=12, vocabulary=90, batch=2):
    mask = torch.ones(batch, count, dtype=torch.int64)
    mask[1:, -3:] = 0
    return {"input_ids": tokens(count, vocabulary, batch), "attention_mask": mask}


def image(side, batch=2):
    return {"pixel_values": torch.randn(batch, 3, side, side)}


def pretrained(kind, name, inputs):
    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    for part in model.modules():
        if hasattr(part, "config"):
            part.config.use_cache = False
    return model.eval(), inputs()


PRETRAINED = {
    name.partition("/")[2]: functools.partial(pretrained, kind, name, inputs)
    for kind, name, inputs in [
        ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2", lambda: text(64, 30000, 4)),
        ("AutoModelForCausalLM", "distilbert/distilgpt2", lambda: text(64, 50000, 1)),
        (
            "AutoModelForSeq2SeqLM",
            "google-t5/t5-small",
            lambda: text(64, 32000, 1) | {"decoder_input_ids": tokens(16, 32000, 1)},
        ),
        (
            "AutoModelForSpeechSeq2Seq",
            "openai/whisper-tiny",
            lambda: {
                "input_features": torch.randn(1, 80, 3000),
                "decoder_input_ids": tokens(16, 50000, 1),
            },
        ),
        ("AutoModelForImageClassification", "google/vit-base-patch16-224", lambda: image(224, 1)),
        ("AutoModelForImageClassification", "microsoft/resnet-50", lambda: image(224, 1)),
    ]
}

SMALL = {
    "vocab_size": 99,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "pad_token_id": 0,
    "use_cache": False,
}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
PAIRED = {
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
}
PATCHES = {"image_size": 32, "patch_size": 8}


def translation():
    return text() | {"decoder_input_ids": tokens(7)}


def from_transformers(kind, inputs, options):
    config = transformers.AutoConfig.for_model(kind, **SMALL | options)
    return transformers.AutoModel.from_config(config).eval(), inputs()


def from_timm(name, side, options):
    return timm.create_model(name, num_classes=10, **options).eval(), {
        "x": torch.randn(2, 3, side, side)
    }


RANDOM = {
    kind: functools.partial(from_transformers, kind, inputs, options)
    for kind, inputs, options in [
        ("llama", text, GROUPED),
        ("mistral", text, GROUPED | {"sliding_window": 5}),
        ("qwen3", text, GROUPED),
        ("gemma2", text, GROUPED),
        ("phi", text, {}),
        ("gpt_neox", text, {}),
        ("opt", text, {"ffn_dim": 48, "word_embed_proj_dim": 32}),
        ("bloom", text, {}),
        ("falcon", text, {}),
        ("roberta", text, {}),
        ("distilbert", text, {"hidden_dim": 48}),
        ("albert", text, {}),
        ("electra", text, {}),
        ("deberta-v2", text, {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}),
        ("mpnet", text, {}),
        ("clip_text_model", text, {"bos_token_id": 1, "eos_token_id": 2}),
        ("bart", translation, PAIRED),
        ("mt5", translation, {"d_ff": 48, "d_kv": 8, "num_decoder_layers": 2}),
        ("dinov2", lambda: image(48), PATCHES),
        ("beit", lambda: image(32), PATCHES | {"use_relative_position_bias": True}),
        (
            "wav2vec2",
            lambda: {"input_values": torch.randn(2, 2000)},
            {
                "conv_dim": [16] * 7,
                "num_conv_pos_embeddings": 16,
                "num_conv_pos_embedding_groups": 2,
            },
        ),
    ]
} | {
    name: functools.partial(from_timm, name, side, options)
    for name, side, options in [
        ("mobilenetv3_small_050", 64, {}),
        ("test_efficientnet_gn", 64, {}),
        ("test_convnext", 64, {}),
        ("test_nfnet", 64, {}),
        ("test_byobnet", 64, {}),
        ("regnety_002", 64, {}),
        ("ghostnet_050", 64, {}),
        ("densenet121", 32, {"block_config": (2, 2), "growth_rate": 8}),
        (
            "swin_tiny_patch4_window7_224",
            56,
            {"img_size": 56, "embed_dim": 24, "depths": (2, 2), "num_heads": (2, 4)},
        ),
        ("mixer_s16_224", 64, {"img_size": 64}),
        ("poolformer_s12", 64, {}),
        ("mobilevit_xxs", 64, {}),
    ]
}
WITH_GRADIENTS = [
    "llama",
    "gemma2",
    "gpt_neox",
    "roberta",
    "deberta-v2",
    "bart",
    "dinov2",
    "wav2vec2",
    "mobilenetv3_small_050",
    "test_convnext",
    "densenet121",
    "swin_tiny_patch4_window7_224",
]
