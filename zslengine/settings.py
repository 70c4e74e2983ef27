"""The one schema of every method's settings. Defaults are the `quick` preset; None leaves a value to training."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from zslengine.scaling import Scaling


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class _CombinerSettings(Settings):
    temperature: float | None = Field(None, ge=1e-3, le=1e6, description="Divides the scores before the softmax.")
    unseen_offset: float | None = Field(
        None, ge=-1e4, le=1e4, description="Added to unseen classes' logits: more favours them over seen ones."
    )


class GaussianSettings(_CombinerSettings):
    prototype_scaling: Scaling | None = Field(
        None, description="Prototypes are compared as they are, by their square roots, or with columns evened out."
    )
    kernel_width: float | None = Field(
        None, ge=0.01, le=1000, description="The RBF's width, in mean squared distances between seen prototypes."
    )
    ridge: float | None = Field(None, ge=1e-6, le=1000, description="The regression's penalty.")
    shrinkage: float | None = Field(
        None, ge=1e-3, le=1, description="How far the covariance is pulled towards its mean eigenvalue."
    )
    prototype_weight: float | None = Field(
        None, ge=0, le=2, description="In a shared space, the share of its prototype in a class's mean."
    )
    folds: int = Field(4, ge=2, le=10, description="The number of folds of held-out seen classes.")
    em_rounds: int = Field(30, ge=0, le=1000, description="With a pool, the rounds of EM on the unseen means.")
    em_anchor: float = Field(5.0, ge=0.01, le=1e6, description="The pseudo-rows that hold a mean to its prediction.")


class GanSettings(_CombinerSettings):
    space: Literal["whitened", "min-max"] = Field(
        "whitened", description="Where the generator works: on a few whitened directions, or on every column in [0, 1]."
    )
    directions: int = Field(64, ge=1, le=8192, description="Whitened space: how many feature directions are kept.")
    shrinkage: float = Field(
        0.5, ge=1e-3, le=1, description="Whitened space: how far the covariance is pulled towards its mean eigenvalue."
    )
    prototype_directions: int = Field(
        128, ge=1, le=8192, description="Whitened space: how many prototype directions are kept."
    )
    prototype_noise: float = Field(
        0.7, ge=0, le=10, description="The length of the noise added to a prototype in training, relative to its own."
    )
    hidden: int = Field(256, ge=1, le=16_384, description="The hidden units of the generator, and of the critic.")
    noise_width: int | None = Field(16, ge=1, le=8192, description="The width of z; null means a prototype's width.")
    epochs: int = Field(40, ge=1, le=10_000, description="The number of epochs.")
    iterations: int | None = Field(
        100, ge=1, le=100_000, description="Generator steps in an epoch; null means one pass over the rows."
    )
    batch_size: int = Field(64, ge=2, le=4096, description="The rows in a step.")
    learning_rate: float = Field(3e-4, gt=0, le=1, description="Adam's rate, for the generator and the critic.")
    critic_steps: int = Field(5, ge=1, le=20, description="Critic steps for each generator step.")
    penalty_weight: float = Field(10.0, ge=0, le=1e4, description="The weight of the gradient penalty (lambda).")
    averaging: float = Field(
        0.99, ge=0, lt=1, description="The decay of the moving average of the generator's weights; 0 keeps the last."
    )
    classifier: Literal["discriminant", "softmax"] = Field(
        "discriminant", description="How linear classifiers are fitted: in closed form, or by Adam on cross-entropy."
    )
    synthetic_rows: int = Field(300, ge=1, le=20_000, description="Rows synthesised for an unseen class (N).")
    zsl_synthetic_rows: int = Field(300, ge=1, le=20_000, description="Softmax: N for the head of unseen classes.")
    classifier_epochs: int = Field(30, ge=1, le=1000, description="Softmax: the final classifier's epochs.")
    classifier_rate: float = Field(2e-4, gt=0, le=1, description="Softmax: the final classifier's rate.")
    classifier_batch_size: int | None = Field(
        256, ge=1, le=20_000, description="Softmax: the final classifier's batch; null means N."
    )


class FClswganSettings(GanSettings):
    classification_weight: float = Field(
        0.1, ge=0, le=1000, description="The weight of a seen-class classifier's loss on generated rows (beta)."
    )


class HarsSettings(Settings):
    k: int | None = Field(
        None, ge=1, le=100_000, description="How many unseen classes count as hard; by default half, rounded up."
    )
    hss: bool = Field(True, description="Train the generator on mixtures of each hard class's nearest seen classes.")
    alpha: float = Field(2.0, gt=0, le=16, description="HSS: mixed rows for each row of those seen classes.")
    hus: bool = Field(True, description="Synthesise more rows for the hard classes.")
    beta: float = Field(2.0, ge=1, le=16, description="HUS: a hard class's multiple of the usual number of rows.")
