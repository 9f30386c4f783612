"""Direct approvals: one action, which its caller carries out. Each is a run of a gate and a claim."""
