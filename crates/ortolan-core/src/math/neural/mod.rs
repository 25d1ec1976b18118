//! Small neural networks. The same seed and batches give the same weights.

mod auto_associative;
mod layer;
mod mlp;
mod mlp_trainer;
mod optimiser;
mod tcn;

pub use auto_associative::AutoAssociator;
pub use layer::Activation;
pub use mlp::{Mlp, Workspace};
pub use tcn::{FRAMES_PER_STEP, Tcn, TcnShape, TcnStream, TcnTrainer};
