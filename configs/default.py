"""A categorical policy that is rewarded for its words and for agreeing with its neighbourhood.

    rltm fit 20newsgroups.jsonl.gz --topics 20 --label-column label --out runs/news

Expect an ARI near 0.57. One short run starts from the consensus of several divisions of the
neighbour graph. A setting that is None is derived from the corpus or the machine.
"""

from ml_collections import ConfigDict

from rltm_jax.config import DECLARED_VALUES


def get_config() -> ConfigDict:
    config = ConfigDict(DECLARED_VALUES, type_safe=False).lock()

    # Texts
    config.language = None
    config.passages = None
    config.clean = True
    config.tokens = "terms"
    config.strip_accents = False
    config.min_word_length = None
    config.stop_lists = "curated"
    config.merge_inflections = True
    config.phrases = True
    config.vocab_size = 6000
    config.min_documents = None
    config.paper_protocol = False
    config.limit_copies = True
    config.binary_counts = True

    # Embeddings
    config.encoder_precision = None
    config.encoder_prompt = None
    config.embed_all = False
    config.embed_in_pieces = True
    config.center_embeddings = True

    # The policy
    config.n_topics = None
    config.network = "linear"
    config.inputs = "both"
    config.policy = "categorical"
    config.trainable_prior = False
    config.kl_weight = 0.5
    config.precision = None

    # The reward, and its gradient
    config.rewards = ("words", "neighbours")
    config.length_exponent = 0.5
    config.word_contrast = 0.7
    config.neighbour_weight = 1.0
    config.estimator = "reinforce"
    config.actions = 16

    # The optimiser
    config.optimizer = "adamw"
    config.learning_rate = 0.12
    config.learning_rate_final = 0.0
    config.beta_rate_factor = 0.1
    config.weight_decay = 0.0
    config.batch_size = None
    config.epochs = None

    # The runs
    config.start = "graph"
    config.seed = 0
    config.graph_size = None
    config.graph_steps = 180
    config.seeds = 1
    config.final_model = "consensus"
    config.checkpoint_seconds = 30.0  # most fits end sooner, and Ctrl-C saves in any case
    config.corpus = None
    return config
