"""The keys of a `translate` job."""

from typing import ClassVar, Literal

from pydantic import Field

from recurra.data.columns import Tokens, TranslationColumns
from recurra.keys import inherited
from recurra.pipeline import job


class DataOptions(TranslationColumns, job.MediaOptions):
    COLUMNS: ClassVar = TranslationColumns

    target_tokens: Tokens | None = job.target_tokens(
        "`char` for under 2.5 words a text; `space` where hardly a word occurs only "
        "once, as with phones; else `subword`."
    )


class ModelOptions(job.EncoderOptions):
    units: int = inherited(job.ModelOptions, "units", default=192)
    attention: Literal["additive", "multiplicative", "none"] = Field(
        "multiplicative", description="How the decoder attends to the source."
    )
    decoder_layers: int = Field(
        2, ge=1, le=16, description="The decoder's recurrent layers. `layers` are the encoder's."
    )
    tied: bool = job.tied()
    dropout: float | None = inherited(
        job.ModelOptions, "dropout", "0.3; 0.1 for a target of sound."
    )
    stride: int | None = inherited(
        job.EncoderOptions,
        "stride",
        "leaves a source that is no text two steps for each character of its target, "
        "and at least 24.",
    )


class TrainingOptions(job.TrainingOptions):
    label_smoothing: float = job.label_smoothing()
    epochs: int | None = inherited(
        job.TrainingOptions,
        "epochs",
        "enough for 8,000 updates, from 15 to 150. A target of sound gets a third of "
        "the updates, and at least 300.",
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`chrf`; `spectral_distance` for sound."
    )


class Job(job.Job):
    METRICS: ClassVar = {
        **dict.fromkeys(("chrf", "bleu", "exact_match"), "maximize"),
        "spectral_distance": "minimize",
    }
    CURVES: ClassVar = {"error": "minimize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
