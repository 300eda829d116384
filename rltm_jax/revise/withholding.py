"""A model without text, whose figures are still those that it gives for the texts at hand."""

from rltm_jax.describe.privacy import without_text
from rltm_jax.describe.recount import recount
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scoring import rescore, with_codes, with_fits
from rltm_jax.revise.audit import audit_figures
from rltm_jax.text.rare_terms import with_rare_terms
from rltm_jax.text.words import count_terms


def withhold_text(model: FittedModel, found: Assignment) -> tuple[FittedModel, Assignment]:
    """A text may change its topic when a rare word goes, so breakdowns are made after this."""
    assert found.texts is not None and found.documents is not None
    if model.preprocessing.rare_terms == ():
        return without_text(model), found
    cleaned = model.preprocessing.cleaned(found.texts)
    if model.preprocessing.rare_terms is None:
        judged = with_rare_terms(model.preprocessing, model.vocabulary, cleaned)
        model = model.replace(preprocessing=judged)
    model = without_text(model)
    counts, n_terms = count_terms(cleaned, model.preprocessing, model.vocabulary)
    documents = found.documents._replace(counts=counts, n_terms=n_terms)
    after = rescore(model, found._replace(documents=documents, distinct=None))
    after = with_codes(model, with_fits(model, after))
    audit, sample = model.overview.audit, model.answers.sample
    if audit and sample and sample.is_from(after):
        model = model.with_overview(audit=audit_figures(sample, after, audit["source"]))
    return without_text(recount(model, after, is_same=True)), after
