"""Records to counts: cleaning, tokens, terms and languages."""
