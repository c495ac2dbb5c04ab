"""Every number that a verdict or a weight turns on, with its reason. See docs/method.md."""

# Honest sources' slopes are taken to spread by at least the first share of the usual slope, since
# no rule fits all alike, and by at most the second, so that decoys can buy only so much room.
LEAST_SPREAD, MOST_SPREAD = 0.05, 0.2
# A loss of this share of what the rule explains is worth a word: 5% of two-way labels flipped.
# So is a source with this share of its rows elsewhere than the majority's.
MATTERS = 0.1
# How fast a rule fails away from its rows. Among the minefields of the landmine data, a shift of
# one standard deviation in the main column, a divergence of a half, leaves nothing of it.
FRAILTY = 4.0
# The slope gets this part of delta, as it sees most faults. The four other tests share the rest.
SLOPE_BUDGET = 0.5
# The share of wrong labels that any source is allowed, since no rule is ever quite sure.
LEAST_NOISE = 0.01
# Standard errors that settle a choice on which no accusation rests.
CLEAR = 3.0
# A weight must be earned by this much log likelihood a row, so that a large clean table, in which
# any flaw of the rule is clear, keeps weights of 1.
LEAST_GAIN = 1e-3
# A label's weight is its chance of being right, to this power: a model loses about this many
# times more by a wrong label than it gains by a right one.
CAUTION = 3
# A value is wild if it lies this many times further out than the next, which the largest value of
# even a heavy-tailed column seldom does.
WILD_GAP = 8.0
# Weights settle in two rounds, or in four where sources are too small to tell a majority at first.
MOST_ROUNDS = 4
# Sources times bins. It bounds the sums, and so the memory, whatever the table.
MOST_SUMS = 6_000_000
