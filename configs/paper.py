"""Table 11 of Costello and Reformat (2023), trained with REINFORCE.

    rltm fit 20newsgroups.jsonl.gz --config paper --split-column split --seeds 3 --out runs/news

Add `--set estimator=pathwise` for the gradient that the authors ran. Expect NPMI near 0.38 and
diversity near 0.95 on 20 Newsgroups; docs/reproduction.md has the figures.
This file lists every setting, and docs/configuration.md explains each.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict(type_safe=False)

    config.language = "en"
    config.tokens = "letters"
    config.strip_accents = True
    config.min_word_length = 3
    config.stop_words = "auto"
    config.stem = False
    config.vocab_size = 2000
    config.min_documents = 1
    config.max_document_share = 1.0
    config.limit_copies = False
    config.binary_counts = False
    config.encoder = None  # for English, the paper's all-MiniLM-L6-v2
    config.embed_in_pieces = False
    config.center_embeddings = False

    config.n_topics = 20
    config.inputs = "embedding"
    config.hidden_sizes = (128, 128)
    config.activation = "gelu"
    config.normalization = "layer"
    config.initializer = "normal"
    config.start = "random"
    config.skip_path = False
    config.learn_mean = True
    config.rl_policy = True
    config.theta_softmax = False
    config.trainable_prior = True
    config.decoder = "product"
    config.inference_dropout = 0.2
    config.policy_dropout = 0.0

    config.kl_weight = 5.0
    config.embedding_reward = False
    config.embedding_weight = 0.0
    config.entropy_weight = 0.0
    config.estimator = "reinforce"
    config.baseline = "topic"

    config.epochs = 1000
    config.patience = 0
    config.batch_size = 1024
    config.learning_rate = 3e-4
    config.beta_rate_factor = 1.0
    config.adam_b1 = 0.9
    config.adam_b2 = 0.999
    config.weight_decay = 0.01
    config.clip_norm = 1.0
    for scheduled in ("learning_rate", "kl_weight", "policy_dropout"):
        config[f"{scheduled}_warmup"] = 0.0
        config[f"{scheduled}_final"] = 1.0

    config.seed = 4174224060
    config.seeds = 30
    config.final_model = "best"
    config.micro_batch_size = None
    config.chunk_size = None
    config.checkpoint_seconds = 5.0
    config.devices = None
    config.parallel = "runs"
    config.precision = None
    config.feed = None
    config.npmi_every = None
    config.memory_gb = None

    config.corpus = "20newsgroups"
    config.grid = ()
    config.published = ()
    config.diversity_words = 10
    return config
