"""The dynamics embedding z_d, which PD-VF and PPOdyn share.

`probe` infers z_d in a trial. `training` fits the dynamics autoencoder of the PD-VF paper's
self-supervised phase. They use `ppo`, which uses `common`, so they cannot be part of `common`.
"""
