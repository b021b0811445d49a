"""How well chains have mixed, by ArviZ's measures."""

import numpy as np
import pandas as pd


def convergence(draws: np.ndarray, chains: int | None) -> pd.DataFrame:
    """Bulk ESS and R-hat of each row of items x draws.

    A constant has neither, nor do draws that come from no chain. One chain has no R-hat.
    """
    from arviz_stats.base import array_stats

    table = pd.DataFrame(np.nan, index=range(len(draws)), columns=["ess_bulk", "r_hat"])
    varies = np.ptp(draws, axis=1) > 0
    if chains and varies.any():
        by_chain = draws[varies].reshape(varies.sum(), chains, -1)
        with np.errstate(divide="ignore", invalid="ignore"):
            table.loc[varies, "ess_bulk"] = array_stats.ess(by_chain, method="bulk")
            if chains > 1:
                table.loc[varies, "r_hat"] = array_stats.rhat(by_chain, method="rank")
    return table
