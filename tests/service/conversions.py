"""What the tests of converted and described models share."""

from service.models.summary import VersionSummary

SUMMARY = VersionSummary.model_construct(
    name="m",
    serving=1,
    serves=True,
    version=1,
    aliases={},
    task="regression",
    n_support=0,
    job=None,
    created_at=0,
)
