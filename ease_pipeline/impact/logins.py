"""This module notices when an arm may only seem better because more of its visitors logged in.

A row that names no browser is counted once its user has logged in on one of the experiment's. So an arm that causes
logins also brings to light purchases that would have been made anyway, on other devices.
"""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.impact.statistics import PLAIN_SHARE

MORE_LOGINS = 0.01  # One arm has more logins than another if chance would give so many more this seldom.


@dataclass(frozen=True, eq=False)
class Logins:
    """Each array has a value for every visitor of an experiment.

    Attributes:
        has_logged_in: Whether they have gained a user since their first showing.
        rows: How many of their rows are known as theirs only by such a login.
    """

    has_logged_in: Mask
    rows: Array

    def may_explain(self, all_rows: Array, *, is_ahead: Mask, is_behind: Mask) -> bool:
        """Say whether logins may be why one arm is ahead of another.

        Whoever buys may have to log in for it, so the logins are compared among those who took nothing.

        Args:
            all_rows: Each visitor's number of rows.
            is_ahead: Marks the visitors of the arm that seems better.
            is_behind: Marks those of the other.
        """
        from scipy.stats import fisher_exact  # It is slow to import, and most nights have no experiment.

        lead = all_rows[is_ahead].mean() - all_rows[is_behind].mean()
        lead_by_login = self.rows[is_ahead].mean() - self.rows[is_behind].mean()
        if lead_by_login <= max(PLAIN_SHARE * lead, 0):
            return False
        counts = []
        for is_in_arm in (is_ahead, is_behind):
            has_logged_in = self.has_logged_in[is_in_arm & (all_rows == 0)]
            counts.append([np.count_nonzero(has_logged_in), np.count_nonzero(~has_logged_in)])
        return bool(fisher_exact(counts, alternative="greater").pvalue < MORE_LOGINS)
