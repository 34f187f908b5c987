"""`CausalStack`: individual effects from several learners, combined by held-out loss."""
