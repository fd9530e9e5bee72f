//! Lab and vital-sign trajectories.
