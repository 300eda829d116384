"""A model without text, whose figures are still those that it gives for the texts at hand."""

from rltm_jax.describe.privacy import without_text
from rltm_jax.describe.recount import recount
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scoring import reread, with_codes, with_fits
from rltm_jax.revise.audit import audited_again
from rltm_jax.text.rare_terms import with_rare_terms


def withhold_text(model: FittedModel, found: Assignment) -> tuple[FittedModel, Assignment]:
    """A text may change its topic when a rare word goes, so breakdowns are made after this."""
    assert found.texts is not None
    if model.preprocessing.rare_terms == ():
        return without_text(model), found
    cleaned = model.preprocessing.cleaned(found.texts)
    if model.preprocessing.rare_terms is None:
        judged = with_rare_terms(model.preprocessing, model.vocabulary, cleaned)
        model = model.replace(preprocessing=judged)
    model = without_text(model)
    after = with_codes(model, with_fits(model, reread(model, found, cleaned)))
    model = audited_again(model, after)
    return without_text(recount(model, after, is_same=True)), after
