"""The savings plan: which changes would make each agent cheaper, checked on runs that the search did not see."""
