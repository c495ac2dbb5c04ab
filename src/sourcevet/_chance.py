"""How much evidence settles a choice on which no accusation rests. Accusations spend `delta`."""

# In standard errors, and as the log likelihood ratio that they give.
CLEAR = 3.0
DECISIVE = CLEAR**2 / 2
