"""The one schema of every method's settings. With the changes in `presets`, its defaults are the `quick` preset."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from zslengine.model.scaling import Scaling

_HARD_COUNT = "How many unseen classes count as hard (K); null means half, rounded up."
_SCALING = "Prototypes are compared as they are, by their square roots, or with columns evened out."


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class _CalibrationSettings(Settings):
    temperature: float | None = Field(None, ge=1e-3, le=1e6, description="Divides the scores before the softmax.")
    unseen_offset: float | None = Field(
        None, ge=-1e4, le=1e4, description="Added to unseen classes' logits: more favours them over seen ones."
    )


class AutoSettings(_CalibrationSettings):
    budget: float = Field(
        60.0,
        ge=1,
        le=86_400,
        description="About how many seconds of two cores to spend. More brings in GANs.",
    )


class GaussianSettings(_CalibrationSettings):
    prototype_scaling: Scaling | None = Field(None, description=_SCALING)
    kernel_width: float | None = Field(
        None, ge=0.01, le=1000, description="The RBF's width, in mean squared distances between seen prototypes."
    )
    ridge: float | None = Field(None, ge=1e-6, le=1000, description="The regression's penalty.")
    shrinkage: float | None = Field(
        None, ge=1e-3, le=1, description="How far the covariance is pulled towards its mean eigenvalue."
    )
    uncertainty: float | None = Field(
        None, ge=0, le=10, description="How much of the covariance of the regression's errors is added to it."
    )
    prototype_weight: float | None = Field(
        None, ge=0, le=2, description="In a shared space, the share of its prototype in a class's mean."
    )
    folds: int = Field(4, ge=2, le=10, description="The number of folds of held-out seen classes.")
    em_rounds: int = Field(
        30, ge=0, le=1000, description="With a pool, the rounds of EM on the unseen means; none under `+harst`."
    )
    em_anchor: float = Field(5.0, ge=0.01, le=1e6, description="The pseudo-rows that hold a mean to its prediction.")


class NetworkSettings(_CalibrationSettings):
    passes: ClassVar[int] = 1  # over the rows, in an epoch

    space: Literal["whitened", "min-max", "raw"] = Field(
        "whitened", description="A few whitened directions; every column in [0, 1]; or, unless signed, rows as given."
    )
    directions: int = Field(64, ge=1, le=8192, description="Whitened space: how many feature directions are kept.")
    shrinkage: float = Field(
        0.5, ge=1e-3, le=1, description="Whitened space: how far the covariance is pulled towards its mean eigenvalue."
    )
    prototype_scaling: Scaling = Field("root", description=f"Whitened space. {_SCALING}")
    prototype_directions: int = Field(
        128, ge=1, le=8192, description="Whitened space: how many prototype directions are kept."
    )
    prototype_noise: float = Field(
        0.7, ge=0, le=10, description="The length of the noise added to a prototype in training, relative to its own."
    )
    hidden: int = Field(256, ge=1, le=16_384, description="The width of the hidden layers.")
    epochs: int = Field(30, ge=1, le=10_000, description="The number of epochs.")
    iterations: int | None = Field(
        100, ge=1, le=100_000, description="Steps in an epoch; null means one pass over the rows (a VAE-GAN: two)."
    )
    batch_size: int = Field(64, ge=2, le=4096, description="The rows in a step.")
    learning_rate: float = Field(3e-4, gt=0, le=1, description="Adam's rate.")
    averaging: float = Field(
        0.99, ge=0, lt=1, description="The decay of a moving average of the network's weights; 0 keeps the last."
    )


class DemSettings(NetworkSettings):
    weight_decay: float = Field(1e-4, ge=0, le=100, description="The weight of half the squared parameters (rho).")
    distance: Literal["euclidean", "cosine"] = Field("cosine", description="How the nearest centre is found.")


class GeneratorSettings(NetworkSettings):
    space: Literal["whitened", "min-max"] = Field(
        "whitened", description="A few whitened directions, or every column in [0, 1]."
    )
    classifier: Literal["discriminant", "softmax"] = Field(
        "discriminant", description="How linear classifiers are fitted: in closed form, or by Adam on cross-entropy."
    )
    classifier_shrinkage: float = Field(
        0.8, ge=1e-3, le=1, description="Discriminant: how far its covariance is pulled towards its mean eigenvalue."
    )
    synthetic_rows: int = Field(300, ge=1, le=20_000, description="Rows synthesised for an unseen class (N).")
    zsl_synthetic_rows: int = Field(300, ge=1, le=20_000, description="Softmax: N for the head of unseen classes.")
    classifier_epochs: int = Field(30, ge=1, le=1000, description="Softmax: the final classifier's epochs.")
    classifier_rate: float = Field(2e-4, gt=0, le=1, description="Softmax: the final classifier's rate.")
    classifier_batch_size: int | None = Field(
        256, ge=1, le=20_000, description="Softmax: the final classifier's batch; null means N."
    )


class GanSettings(GeneratorSettings):
    noise_width: int | None = Field(16, ge=1, le=8192, description="The width of z; null means a prototype's width.")
    critic_steps: int = Field(5, ge=1, le=20, description="Critic steps for each generator step.")
    penalty_weight: float = Field(10.0, ge=0, le=1e4, description="The weight of the gradient penalty (lambda).")
    adaptive_penalty: bool = Field(
        False, description="Raise that weight by a tenth while the penalty is above 1.05, and lower it below 1.001."
    )


class FClswganSettings(GanSettings):
    classification_weight: float = Field(
        0.1, ge=0, le=1000, description="The weight of a seen-class classifier's loss on generated rows (beta)."
    )


class FVaeganSettings(GanSettings):
    passes: ClassVar[int] = 2

    critic_weight: float = Field(1.0, ge=0, le=1e4, description="The critic's weight in the generator's loss (gamma).")
    vae_weight: float = Field(1.0, ge=0, le=1e4, description="The weight of reconstruction and KL divergence.")
    fakes: Literal["posterior", "prior"] = Field(
        "prior", description="What the critic judges: reconstructions of real rows, or rows made from noise."
    )
    second_critic: bool = Field(True, description="With a pool, train a second critic on it. Off under `+harst`.")
    second_critic_weight: float = Field(1.0, ge=0, le=1e4, description="That critic's weight (gamma 2).")


class TfVaeganSettings(FVaeganSettings):
    decoder_weight: float = Field(1.0, ge=0, le=1e4, description="The weight of the semantic decoder's loss (w).")
    decoder_rate: float = Field(3e-4, gt=0, le=1, description="Adam's rate for that decoder.")
    decoder_learns_from_fakes: bool = Field(True, description="Also update it in the generator's step.")
    feedback_rate: float = Field(1e-4, gt=0, le=1, description="Adam's rate for the feedback network.")
    feedback_weight: float = Field(0.1, ge=0, le=100, description="Its weight in each epoch's second half (delta).")
    synthesis_feedback_weight: float = Field(0.1, ge=0, le=100, description="Its weight once training is over.")


class CadaVaeSettings(GeneratorSettings):
    latent: int = Field(64, ge=1, le=8192, description="The width of the shared latent.")
    hidden: int = Field(256, ge=1, le=16_384, description="The hidden units of the rows' encoder.")
    decoder_hidden: int = Field(256, ge=1, le=16_384, description="The hidden units of the rows' decoder.")
    prototype_hidden: int = Field(256, ge=1, le=16_384, description="The hidden units of the prototypes' encoder.")
    prototype_decoder_hidden: int = Field(256, ge=1, le=16_384, description="The hidden units of their decoder.")
    divergence_weight: float = Field(0.25, ge=0, le=1e4, description="The final weight of the KL divergence.")
    cross_weight: float = Field(2.37, ge=0, le=1e4, description="The final weight of cross-reconstruction.")
    alignment_weight: float = Field(8.13, ge=0, le=1e4, description="The final weight of the latents' distance.")
    sampling: Literal["standard", "published"] = Field(
        "standard", description="As in any VAE; or as the authors' code does, one draw a row times the variance."
    )


class HarsSettings(Settings):
    k: int | None = Field(None, ge=1, le=100_000, description=_HARD_COUNT)
    hss: bool = Field(True, description="Train the generator on mixtures of each hard class's nearest seen classes.")
    alpha: float = Field(0.5, gt=0, le=16, description="HSS: mixed rows for each row of those seen classes.")
    hus: bool = Field(True, description="Synthesise more rows for the hard classes.")
    beta: float = Field(2.0, ge=1, le=16, description="HUS: a hard class's multiple of the usual number of rows.")


class LsaSettings(Settings):
    weight: float = Field(1.0, ge=0, le=1e4, description="The weight of the ambiguity loss.")
    mix: float = Field(0.5, ge=0, le=1, description="The first class's share of a mixture (lambda).")
    concentration: float | None = Field(
        None, ge=0.01, le=1000, description="Draw that share from Beta(c, c), where 1 is uniform; null keeps it fixed."
    )
    seen_only: bool = Field(False, description="Mix no unseen class's prototype.")
    hidden: int = Field(256, ge=1, le=16_384, description="The hidden units of the classifier of mixtures.")
    rate: float = Field(0.005, gt=0, le=1, description="That classifier's rate, for SGD.")


class HarstSettings(Settings):
    rounds: int = Field(9, ge=1, le=100, description="Rounds of retraining (T).")
    k: int | None = Field(None, ge=1, le=100_000, description=_HARD_COUNT)
    selection: Literal["cf", "pncf", "random", "ss", "ss-and-cf", "ss-or-cf"] = Field(
        "cf", description="How hard classes are found; `random` draws from the whole pool instead."
    )
    priors: dict[str, Annotated[float, Field(ge=1e-12, le=1e12)]] | None = Field(
        None, description="For `pncf`: how common each unseen class is, by name, on any scale; null estimates it."
    )
    fill_empty: bool = Field(
        False, description="A hard class with no rows takes those that score highest for it, though it may be absent."
    )
    keep: bool = Field(True, description="Add each round's draw to the earlier ones, instead of replacing them.")
    warm_start: bool = Field(True, description="Start each round from the last one's weights.")
    epoch_share: float = Field(0.2, gt=0, le=1, description="With a warm start, a later round's share of the epochs.")
    hold_balance: bool = Field(
        True, description="Move the offset after each round, so that as much of the pool stays unseen as at first."
    )
    gate: bool = Field(True, description="With a pool of unseen classes only, train a gate between seen and unseen.")
