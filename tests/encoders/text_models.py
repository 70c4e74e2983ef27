"""Makes text models of real architectures, with random weights, that are small enough to prepare in moments."""

import json
import string
import warnings

import numpy as np

from tests.programs import needs
from zslencoders.errors import PreparationError
from zslencoders.preparing import prepare

TEXTS = ["a", "The Tap drips", "where is my card?", "no power in the bedroom, again", "mice!", "the hall light"]
WIDTH = 16
_SIZES = {"hidden_size": WIDTH, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def make_network(folder, architecture="bert", **settings):
    """A plain `transformers` model that reads letter by letter, and tells upper case from lower."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    letters = string.ascii_letters + string.digits + ".,:?!"
    tokens = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = Tokenizer(models.WordPiece({token: number for number, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="[PAD]",
        unk_token="[UNK]",
        cls_token="[CLS]",
        sep_token="[SEP]",
        model_max_length=48,
        model_input_names=["input_ids", "attention_mask"],
    ).save_pretrained(folder)
    torch.manual_seed(0)
    settings = _SIZES | {"vocab_size": len(tokens), "pad_token_id": 1, "initializer_range": 0.3} | settings
    transformers.AutoModel.from_config(transformers.AutoConfig.for_model(architecture, **settings)).save_pretrained(
        folder
    )
    return folder


def make_sentence_model(folder, pooling="mean", layers=(), include_prompt=True, **settings):
    """As today's sentence-transformers saves one."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    modules = [Transformer(str(make_network(folder))), Pooling(WIDTH, pooling, include_prompt), *layers]
    SentenceTransformer(modules=modules, device="cpu", **settings).save(str(folder), create_model_card=False)
    return folder


def make_onnx_copy(folder, target):
    """Write a BERT's ONNX copy and its tokenizer to `target`, as they are published."""
    import torch
    import transformers

    class Copy(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager")

        def forward(self, ids, mask, types):
            return self.network(input_ids=ids, attention_mask=mask, token_type_ids=types)[0]

    (target / "onnx").mkdir(parents=True)
    (target / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes())
    names, ids = ["input_ids", "attention_mask", "token_type_ids"], torch.ones((2, 5), dtype=torch.int64)
    axes = {name: {0: "batch", 1: "sequence"} for name in names}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Copy().eval(),
            (ids, ids + 0, ids * 0),
            target / "onnx/model.onnx",
            input_names=names,
            dynamic_axes=axes,
            dynamo=False,
        )
    return target


def edit_json(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def reference(model):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(model), device="cpu")


def from_hub(name, **options):
    try:
        return prepare("text", name, **options)
    except PreparationError as error:
        needs(not str(error).startswith("cannot fetch"), f"{name} from the hub")
        raise


def cosines(first, second):
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
