"""Files to documents, and documents to sparse counts and embeddings."""
