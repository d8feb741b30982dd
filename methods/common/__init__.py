"""Building blocks of the learners and methods. Nothing here imports a learner or a method."""
