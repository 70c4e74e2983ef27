"""Makes models of real architectures that are small enough to prepare and run in moments."""

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 190, 30), "blue": (30, 30, 220), "yellow": (230, 220, 30)}
_PHRASES = ("{}", "a {} thing", "a photo of {}", "this is a photo of {} .", "something {}", "{} paint")
_LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def painted(colour, seed=0, size=(48, 40)):
    """A picture of one of `COLOURS`, with a shade and a grain of its own."""
    random = np.random.default_rng(seed)
    pixels = COLOURS[colour] + random.normal(0, 12, 3) + random.normal(0, 8, (size[1], size[0], 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def make_image_model(folder):
    """A ResNet with random weights, whose vectors have 16 values and differ from colour to colour."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
    transformers.ResNetModel(config).save_pretrained(folder)
    transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained(folder)
    return folder


def make_image_text_model(folder, architecture="siglip", width=32):
    """A SigLIP or a CLIP, trained to match `painted` pictures with their colours' names. A width of 64 quantises."""
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = _tokenizer(architecture)
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    layers = _LAYERS | {"hidden_size": width}
    towers = {
        "text_config": layers | ids | {"vocab_size": len(tokenizer), "max_position_embeddings": 16},
        "vision_config": layers | {"image_size": 32, "patch_size": 8},
    }
    square = {"height": 32, "width": 32}
    if architecture == "siglip":
        model = transformers.SiglipModel(transformers.SiglipConfig(**towers))
        processor = transformers.SiglipImageProcessorPil(size=square)
    else:
        model = transformers.CLIPModel(transformers.CLIPConfig(**towers, projection_dim=width))
        processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=square)

    pictures = [painted(colour, seed) for seed in range(100, 106) for colour in COLOURS]
    phrases = [phrase.format(colour) for phrase in _PHRASES for colour in COLOURS]
    inputs = {
        **processor(pictures, return_tensors="pt"),
        **tokenizer(phrases, padding="max_length", return_tensors="pt"),
    }
    same_colour = torch.eye(len(COLOURS)).tile(6, 6)
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(60):
        output = model(**inputs)
        optimiser.zero_grad()
        (output.image_embeds @ output.text_embeds.T - same_colour).square().mean().backward()
        optimiser.step()
    for part in (model, processor, tokenizer):
        part.save_pretrained(folder)
    return folder


def _tokenizer(architecture):
    import transformers
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    words = sorted({*COLOURS, *" ".join(_PHRASES).split()} - {"{}"})
    vocabulary = {word: number for number, word in enumerate([*words, "<unk>", "<s>", "</s>"])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A </s>" if architecture == "siglip" else "<s> $A </s>",
        special_tokens=[(token, vocabulary[token]) for token in ("<s>", "</s>")],
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        unk_token="<unk>",
        bos_token="<s>",
        eos_token="</s>",
        pad_token="</s>",
        model_max_length=16,
        model_input_names=["input_ids"] if architecture == "siglip" else ["input_ids", "attention_mask"],
    )
