//! Progress reporting and cancellation of long computations.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, ErrorKind, Result};

/// A stage of training a syllable model, in the order of execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum TrainingStage {
    /// Training the bootstrap model that aligns untimed labels. A step is one Baum-Welch iteration.
    Bootstrap,
    /// Forced alignment of untimed labels. A step is one recording.
    Alignment,
    /// Feature extraction. A step is one recording.
    FeatureExtraction,
    /// GMM-HMM training. A step is one label.
    HmmTraining,
    /// Training the acoustic model, if it is not the GMMs. Its trainer defines the step.
    AcousticModelTraining,
    /// Decoding a sample of the training data, in one step.
    SelfCheck,
}

/// The state of a running stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// The running stage.
    pub stage: TrainingStage,
    /// The number of finished steps, from 0 to `total_steps`.
    pub completed_steps: usize,
    /// The number of steps in the stage. It rises when training is extended.
    pub total_steps: usize,
}

/// A flag that stops a computation from any thread. Clones share the flag.
#[derive(Debug, Clone, Default)]
pub struct CancellationToken(Arc<AtomicBool>);

impl CancellationToken {
    /// Makes the computation fail with [`ErrorKind::Cancelled`] at the end of its current step.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Returns whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// An optional progress callback with a cancellation token.
#[derive(Clone, Default)]
pub struct Monitor {
    pub(crate) callback: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub(crate) cancellation: CancellationToken,
}

impl Monitor {
    /// Reports the start of `stage` and returns the counter of its `total_steps` steps.
    ///
    /// # Errors
    /// Fails if the computation has been cancelled.
    pub fn start_stage(&self, stage: TrainingStage, total_steps: usize) -> Result<StepCounter<'_>> {
        let progress = Progress { stage, completed_steps: 0, total_steps };
        self.report_progress(progress)?;
        Ok(StepCounter { monitor: self, progress: progress.into() })
    }

    /// Fails with [`ErrorKind::Cancelled`] if the computation has been cancelled.
    pub fn check_cancellation(&self) -> Result<()> {
        if self.cancellation.is_cancelled() {
            return Err(Error::new("training was cancelled").with_kind(ErrorKind::Cancelled));
        }
        Ok(())
    }

    fn report_progress(&self, progress: Progress) -> Result<()> {
        self.callback.iter().for_each(|callback| callback(progress));
        self.check_cancellation()
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("cancellation", &self.cancellation).finish_non_exhaustive()
    }
}

/// Counts the finished steps of one stage, from any number of threads.
#[derive(Debug)]
pub struct StepCounter<'a> {
    monitor: &'a Monitor,
    /// Locked during the callback, so that it receives the counts in ascending order.
    progress: std::sync::Mutex<Progress>,
}

impl StepCounter<'_> {
    /// Changes the number of steps that later reports give.
    pub fn set_total_steps(&self, total_steps: usize) {
        self.progress.lock().unwrap_or_else(std::sync::PoisonError::into_inner).total_steps =
            total_steps;
    }

    /// Reports one finished step.
    ///
    /// # Errors
    /// Fails if the computation has been cancelled.
    pub fn complete_step(&self) -> Result<()> {
        let mut progress = self.progress.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        progress.completed_steps += 1;
        self.monitor.report_progress(*progress)
    }

    /// Fails with [`ErrorKind::Cancelled`] if the computation has been cancelled.
    pub fn check_cancellation(&self) -> Result<()> {
        self.monitor.check_cancellation()
    }
}
