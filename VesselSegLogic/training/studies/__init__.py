"""The two papers' studies, on a user's labelled cases or on simulated ones."""
