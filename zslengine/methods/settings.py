"""The schema of every method's settings. These defaults, with the changes in `presets`, are the `quick` preset."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator

from zslengine.model.layers import Scaling

Weight = Annotated[float, Field(ge=0, le=1e4)]
Rate = Annotated[float, Field(gt=0, le=1)]
Shrinkage = Annotated[float, Field(ge=1e-3, le=1)]
Units = Annotated[int, Field(ge=1, le=16_384)]
Width = Annotated[int, Field(ge=1, le=8192)]
Epochs = Annotated[int, Field(ge=1, le=10_000)]
Rows = Annotated[int, Field(ge=1, le=20_000)]

_HARD_COUNT = "This many unseen classes count as hard (K). With null, half of them do, rounded up."
_SCALING = "Prototypes get unit length (`unit`), after square roots (`root`) or standardised columns (`standard`)."
_SHRINKAGE = "pulled this far towards its mean eigenvalue."


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class _CalibrationSettings(Settings):
    temperature: float | None = Field(None, ge=1e-3, le=1e6, description="Scores are divided by this to give logits.")
    unseen_offset: float | None = Field(
        None, ge=-1e4, le=1e4, description="This is added to the logits of unseen classes, so more favours them."
    )


class AutoSettings(_CalibrationSettings):
    budget: float = Field(
        60.0, ge=1, le=86_400, description="Training aims to fit in this many seconds on two cores. More allows GANs."
    )


class GaussianSettings(_CalibrationSettings):
    prototype_scaling: Scaling | None = Field(None, description=_SCALING)
    kernel_width: float | None = Field(
        None, ge=0.01, le=1000, description="The RBF kernel spans this many mean squared distances between prototypes."
    )
    ridge: float | None = Field(None, ge=1e-6, le=1000, description="This is the regression's ridge penalty.")
    shrinkage: Shrinkage | None = Field(None, description=f"The covariance is {_SHRINKAGE}")
    uncertainty: float | None = Field(
        None, ge=0, le=10, description="The covariance gains this multiple of that of the regression's errors."
    )
    prototype_weight: float | None = Field(
        None, ge=0, le=2, description="In a shared space, a predicted mean includes this multiple of the prototype."
    )
    folds: int = Field(4, ge=2, le=10, description="Validation holds out seen classes in this many folds.")
    em_rounds: int = Field(
        30, ge=0, le=1000, description="EM fits the unseen means to a pool in this many rounds. `+harst` turns it off."
    )
    em_anchor: float = Field(5.0, ge=0.01, le=1e6, description="In EM, a predicted mean counts as this many rows.")


class NetworkSettings(_CalibrationSettings):
    passes: ClassVar[int] = 1  # how many times an epoch goes over the rows

    space: Literal["whitened", "min-max", "raw"] = Field(
        "whitened", description="Rows are whitened, scaled to [0, 1] by column, or left raw if no value is negative."
    )
    directions: Width = Field(64, description="The whitened space keeps this many directions of the features.")
    pool_directions: bool = Field(
        True, description="The whitened space adds a pool's main directions, up to one for each unseen class."
    )
    shrinkage: Shrinkage = Field(0.5, description=f"The covariance that whitens the rows is {_SHRINKAGE}")
    prototype_scaling: Scaling = Field("root", description=f"{_SCALING} Only centred prototypes use this.")
    prototype_directions: Width = Field(128, description="The whitened space keeps this many prototype directions.")
    prototype_noise: float = Field(
        0.7, ge=0, le=10, description="Training adds noise to a prototype, of this multiple of the prototype's length."
    )
    hidden: Units = Field(256, description="Each hidden layer has this many units.")
    epochs: Epochs | None = Field(30, description="Training runs for this many epochs. Null lets validation choose.")
    most_epochs: Epochs = Field(100, description="Validation chooses no more epochs than this.")
    iterations: int | None = Field(
        100, ge=1, le=100_000, description="An epoch has this many steps. Null means one pass, or two for a VAE-GAN."
    )
    batch_size: int = Field(64, ge=2, le=4096, description="Each step trains on this many rows.")
    learning_rate: Rate = Field(3e-4, description="Adam trains the network at this rate.")
    averaging: float = Field(
        0.99, ge=0, lt=1, description="The model keeps a moving average of weights with this decay. 0 keeps the last."
    )
    bfloat16: bool = Field(True, description="Large layers multiply in bfloat16, on a CPU that has AVX-512 BF16.")


class DemSettings(NetworkSettings):
    weight_decay: float = Field(1e-4, ge=0, le=100, description="This weighs the L2 penalty on the parameters (rho).")
    distance: Literal["euclidean", "cosine"] = Field("cosine", description="This distance finds the nearest centre.")


class GeneratorSettings(NetworkSettings):
    space: Literal["whitened", "min-max"] = Field(
        "whitened", description="Rows are whitened, or each column is scaled to [0, 1]."
    )
    centre_prototypes: bool = Field(False, description="The min-max space centres prototypes, as the whitened does.")
    classifier: Literal["discriminant", "softmax"] = Field(
        "discriminant", description="Linear classifiers are discriminants in closed form, or softmaxes that Adam fits."
    )
    classifier_shrinkage: Shrinkage = Field(0.8, description=f"The final discriminant's covariance is {_SHRINKAGE}")
    synthetic_rows: Rows = Field(300, description="The generator makes this many rows for each unseen class (N).")
    zsl_synthetic_rows: Rows | None = Field(
        300, description="This is N for a second softmax, which picks among unseen classes. Null leaves it out."
    )
    classifier_epochs: int | None = Field(
        30, ge=1, le=1000, description="The final softmax trains for this many epochs. Null lets validation choose."
    )
    classifier_rate: Rate = Field(2e-4, description="Adam trains the final softmax at this rate.")
    classifier_batch_size: Rows | None = Field(256, description="This is the final softmax's batch size. Null means N.")


class GanSettings(GeneratorSettings):
    noise_width: Width | None = Field(16, description="The noise z has this width. Null means a prototype's width.")
    critic_steps: int = Field(5, ge=1, le=20, description="The critic takes this many steps for each generator step.")
    penalty_weight: Weight = Field(10.0, description="This weighs the gradient penalty (lambda).")
    adaptive_penalty: bool = Field(
        False, description="`penalty_weight` rises by a tenth while the penalty is above 1.05, and falls below 1.001."
    )


class FClswganSettings(GanSettings):
    classification_weight: float = Field(
        0.1, ge=0, le=1000, description="This weighs the loss of a seen-class classifier on generated rows (beta)."
    )


class FVaeganSettings(GanSettings):
    passes: ClassVar[int] = 2

    critic_weight: Weight = Field(1.0, description="This weighs the critic's score in the generator's loss (gamma).")
    vae_weight: Weight = Field(1.0, description="This weighs the reconstruction error and the KL divergence.")
    fakes: Literal["posterior", "prior"] = Field(
        "prior", description="The critic judges reconstructed real rows (`posterior`), or rows from noise (`prior`)."
    )
    second_critic: bool = Field(True, description="A second critic learns from the pool. `+harst` turns it off.")
    second_critic_weight: Weight = Field(10.0, description="This weighs the second critic's score (gamma 2).")
    second_critic_training: Literal["cautious", "published"] = Field(
        "cautious", description="A `cautious` second critic learns faster, counts later, and allows for an uneven pool."
    )


class TfVaeganSettings(FVaeganSettings):
    decoder_weight: Weight = Field(1.0, description="This weighs the loss of the semantic decoder (w).")
    decoder_rate: Rate = Field(3e-4, description="Adam trains the semantic decoder at this rate.")
    decoder_learns_from_fakes: bool = Field(True, description="The semantic decoder also learns from generated rows.")
    feedback_rate: Rate = Field(1e-4, description="Adam trains the feedback network at this rate.")
    feedback_weight: float = Field(0.1, ge=0, le=100, description="This weighs the feedback in training (delta).")
    synthesis_feedback_weight: float = Field(0.1, ge=0, le=100, description="This weighs the feedback after training.")


class CadaVaeSettings(GeneratorSettings):
    epochs: Epochs = Field(30, description="Training runs for this many epochs, over which the losses' weights rise.")
    latent: Width = Field(64, description="The shared latent space has this many dimensions.")
    hidden: Units = Field(256, description="The inference network for rows has this many hidden units.")
    decoder_hidden: Units = Field(256, description="The decoder for rows has this many hidden units.")
    prototype_hidden: Units = Field(256, description="The inference network for prototypes has this many hidden units.")
    prototype_decoder_hidden: Units = Field(256, description="The decoder for prototypes has this many hidden units.")
    divergence_weight: Weight = Field(0.25, description="The weight of the KL divergence rises to this value.")
    cross_weight: Weight = Field(2.37, description="The weight of the cross-reconstruction error rises to this value.")
    alignment_weight: Weight = Field(8.13, description="The weight of the latents' distance rises to this value.")
    sampling: Literal["standard", "published"] = Field(
        "standard", description="Latents are drawn as in any VAE, or as the authors do: one draw times the variance."
    )


class HarsSettings(Settings):
    k: int | None = Field(None, ge=1, le=100_000, description=_HARD_COUNT)
    hss: bool = Field(True, description="The generator also trains on rows made from the nearest two seen classes.")
    hss_rows: Literal["shifted", "mixed"] = Field(
        "shifted", description="`hss` shifts rows to each unseen class's predicted mean, or mixes them for a hard one."
    )
    alpha: float = Field(0.5, gt=0, le=16, description="`hss` makes this many rows for each row of those seen classes.")
    hus: bool = Field(True, description="The generator makes more rows for the hard classes.")
    beta: float = Field(2.0, ge=1, le=16, description="`hus` gives a hard class this multiple of the usual row count.")


class LsaSettings(Settings):
    target: Literal["means", "labels"] = Field(
        "means",
        description="A mixture's rows must have its regressed mean or, as published, its labels. "
        "Giving mix, concentration, hidden or rate, which only `labels` reads, selects that.",
    )
    weight: Weight = Field(1.0, description="This weighs the ambiguity loss.")
    mix: float = Field(0.5, ge=0, le=1, description="The first class has this share of a mixture (lambda).")
    concentration: float | None = Field(
        None, ge=0.01, le=1000, description="With a value c, the share is drawn from Beta(c, c). Null keeps it fixed."
    )
    seen_only: bool = Field(False, description="Only the prototypes of seen classes are mixed.")
    hidden: Units = Field(256, description="The classifier of mixtures has this many hidden units.")
    rate: Rate = Field(0.005, description="SGD trains the classifier of mixtures at this rate.")

    @model_validator(mode="before")
    @classmethod
    def _select_target(cls, given: dict[str, object]) -> dict[str, object]:
        return {"target": "labels"} | given if given.keys() & {"mix", "concentration", "hidden", "rate"} else given


class HarstSettings(Settings):
    rounds: int = Field(9, ge=1, le=100, description="The model is retrained this many times (T).")
    k: int | None = Field(None, ge=1, le=100_000, description=_HARD_COUNT)
    selection: Literal["cf", "pncf", "random", "ss", "ss-and-cf", "ss-or-cf"] = Field(
        "cf", description="This metric finds the hard classes. `random` draws rows from the whole pool instead."
    )
    priors: dict[str, Annotated[float, Field(ge=1e-12, le=1e12)]] | None = Field(
        None, description="This tells `pncf` how common each unseen class is, by name, on any scale. Null estimates it."
    )
    fill_empty: bool = Field(
        False, description="A hard class that got no rows takes those that score highest for it, even if it is absent."
    )
    keep: bool = Field(True, description="Each round adds its rows to those of earlier rounds, and does not drop them.")
    warm_start: bool = Field(True, description="Each round starts from the weights of the round before.")
    epoch_share: float = Field(0.2, gt=0, le=1, description="With `warm_start`, a round runs this share of the epochs.")
    as_examples: bool = Field(True, description="The drawn rows also move a network's classes, as examples do.")
    hold_balance: bool = Field(
        True, description="The offset moves after each round, so that unseen classes keep their share of the pool."
    )
    gate: bool = Field(True, description="If the pool has only unseen classes, a gate learns to tell seen from unseen.")


class TuneSettings(Settings):
    epochs: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Each text is read this often. With null: 6 times, or 80 texts a class if less.",
    )
    learning_rate: Rate | None = Field(
        None, description="This is Adam's highest rate. With null, it is 0.0002 for MiniLM, and less for larger models."
    )
    word_dropout: float = Field(0.2, ge=0, le=0.9, description="Each reading leaves out this share of a text's tokens.")
    mixed_share: float = Field(
        0.33, ge=0, le=2, description="For each text, this many pairs of texts are joined, and given both classes."
    )
    folds: int | None = Field(
        None, ge=1, le=4, description="Validation tunes this many encoders. With null, enough to hold out 75 rows."
    )
    require_gain: bool = Field(True, description="The tuned encoder is kept only if it does better in validation.")


class Condition(NamedTuple):
    """Some settings that a method reads only if `holds` is true of all its settings, and of the facts of its data."""

    keys: tuple[str, ...]
    holds: Callable[[Mapping[str, Any]], object]
    words: str  # they follow "it is read only"


def _is(key: str, value: object, *keys: str) -> Condition:
    """It holds for a method that has no setting `key`, too."""
    return Condition(keys, lambda values: values.get(key, value) == value, f"with {key}={_SHOWN.get(value, value)}")


_SHOWN: dict[object, str] = {True: "true", None: "null"}
_SECOND_CRITIC = ("second_critic_weight", "second_critic_training")
CONDITIONS = (
    Condition(("prototype_weight",), itemgetter("shared_space"), "where prototypes lie in the features' space"),
    Condition(
        ("em_rounds", "em_anchor", "pool_directions", "second_critic", *_SECOND_CRITIC),
        itemgetter("has_pool"),
        "with a pool",
    ),
    _is("space", "whitened", "directions", "pool_directions", "shrinkage", "prototype_directions"),
    _is("space", "min-max", "centre_prototypes"),
    Condition(
        ("prototype_scaling",),
        lambda values: values.get("space", "whitened") == "whitened" or values.get("centre_prototypes"),
        "where prototypes are centred, as with space=whitened",
    ),
    _is("epochs", None, "most_epochs"),
    _is("classifier", "discriminant", "classifier_shrinkage"),
    _is("classifier", "softmax", "zsl_synthetic_rows", "classifier_epochs", "classifier_rate", "classifier_batch_size"),
    _is("second_critic", True, *_SECOND_CRITIC),
    _is("hars.hss", True, "hars.hss_rows", "hars.alpha"),
    _is("hars.hus", True, "hars.beta"),
    _is("lsa.target", "labels", "lsa.mix", "lsa.concentration", "lsa.hidden", "lsa.rate"),
    _is("lsa.concentration", None, "lsa.mix"),
    Condition(
        ("harst.warm_start", "harst.epoch_share", "harst.as_examples"),
        lambda values: "epochs" in values,
        "by a base that trains a network",
    ),
    _is("harst.warm_start", True, "harst.epoch_share"),
    Condition(
        ("harst.k", "harst.fill_empty"),
        lambda values: values["harst.selection"] != "random",
        "where harst.selection is not random",
    ),
    Condition(("harst.gate",), itemgetter("pool_is_unseen"), "with a pool of unseen classes alone"),
)
