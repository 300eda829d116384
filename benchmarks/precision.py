"""Topic quality with bfloat16 products beside float32, from the same seeds on 20 Newsgroups."""

import numpy as np
from common import newsgroups, parser, print_table

from rltm_jax import load_config, train


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--epochs", type=int, default=1000)
    asking.add_argument("--seeds", type=int, default=4)
    arguments = asking.parse_args()
    corpus, rows = newsgroups(arguments.data_dir), []
    for precision in ("float32", "bfloat16"):
        config = load_config("paper", precision=precision, epochs=arguments.epochs)
        result = train(config, corpus, arguments.seeds)
        last = [result.history[name][:, -1] for name in ("npmi", "npmi_strict", "diversity")]
        cells = (f"{np.mean(x):.3f} ({min(x):.3f} to {max(x):.3f})" for x in last)
        rows.append((precision, *cells, f"{result.held_out['perplexity'].mean():.1f}"))
    print_table(["products", "NPMI", "strict NPMI", "diversity", "test perplexity"], rows)


if __name__ == "__main__":
    main()
