"""The `maml` plugin."""

import numpy as np

from adaptbench.benchmark import Agent, Arrays, Method, Task, TrainContext, Uniform
from adaptbench.methods.common.checkpoints import get_checkpoint_count
from adaptbench.methods.ppo.config import SEARCH_SPACE

from .agent import MAMLAgent
from .config import MAMLConfig, get_inner_step_count, get_rollout_count
from .learner import MetaLearner
from .policy import MetaPolicy, migrate_state

MAX_BATCH_SIZE = 16384
MIN_TRIAL_COUNT, MAX_TRIAL_COUNT = 8, 128


class MAML(Method):
    """Learns weights from which a policy-gradient step on a trial's episodes improves its last."""

    name = "maml"
    version = 3
    title = "MAML"
    Config = MAMLConfig
    search_space = SEARCH_SPACE | {
        "inner_lambda": Uniform(0.2, 1.0),
        "pre_update_weight": Uniform(0.0, 1.0),
    }

    def min_budget(self, task: Task) -> int:
        """The maximum number of steps in one training trial."""
        inner_step_count = get_inner_step_count(task, self.config)
        return (inner_step_count + 1) * get_rollout_count(task, inner_step_count) * task.horizon

    def train(self, ctx: TrainContext) -> Agent:
        learner, trial_steps = MetaLearner(ctx, self.config), self.min_budget(ctx.task)
        agent, last_checkpoint = MAMLAgent(ctx.task, learner.policy), 0
        batch_size = self.config.batch or min(MAX_BATCH_SIZE, ctx.budget // 200)
        default_count = int(np.clip(batch_size // trial_steps, MIN_TRIAL_COUNT, MAX_TRIAL_COUNT))
        trial_count = self.config.slots or default_count
        checkpoint_count = get_checkpoint_count(ctx.task)
        while ctx.steps_left >= trial_steps:
            envs = ctx.rng.permutation(ctx.n_train_envs)
            learner.run_update(np.resize(envs, min(trial_count, ctx.steps_left // trial_steps)))
            steps = ctx.budget if ctx.steps_left < trial_steps else ctx.steps_used
            checkpoint = steps * checkpoint_count // ctx.budget
            if checkpoint > last_checkpoint:
                last_checkpoint = checkpoint
                ctx.checkpoint(agent)
        return agent

    def load(self, task: Task, state: Arrays) -> Agent:
        state = migrate_state(state)
        policy = MetaPolicy(task, self.config, inner_step_count=len(state["inner_log_rates"]))
        return MAMLAgent(task, policy.load_arrays(state))
