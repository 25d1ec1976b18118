//! Push-style decoding of audio that arrives in blocks.

use std::sync::Arc;

use ndarray::Array2;

use super::search::Search;
use super::{DecodedSong, Decoder, Decoding};
use crate::Result;
use crate::features::{OnlineFrontEnd, Stage};
use crate::labels::Segment;

self_cell::self_cell!(
    /// A search together with the decoder that it borrows.
    struct OwnedSearch {
        owner: Decoder<'static>,
        #[not_covariant]
        dependent: Search,
    }
);

/// The decoder of one audio stream. It owns its model, and is `Send` and `'static`.
///
/// The results equal those of decoding the whole recording, for any division into blocks.
/// Features with whole-recording statistics (`_Z`, or `_E` with `normalise_energy`) give their
/// results only in [`Self::finish`].
pub struct StreamingDecoder {
    front_end: OnlineFrontEnd,
    acoustic_stage: Option<Box<dyn Stage>>,
    search: OwnedSearch,
    /// The final events that have not been taken.
    pending: Decoding,
}

impl Decoder<'_> {
    /// Starts decoding a stream of mono audio at `sample_rate` Hz, resampling it if necessary.
    ///
    /// # Errors
    /// Fails if `sample_rate` is too low for the model's band, or the model takes no audio.
    pub fn start_stream(&self, sample_rate: u32) -> Result<StreamingDecoder> {
        let recogniser = self.recogniser();
        Ok(StreamingDecoder {
            front_end: recogniser.front_end.start_online(sample_rate)?,
            acoustic_stage: Arc::clone(&recogniser.acoustic_model).create_stage(),
            search: OwnedSearch::new(self.clone().into_owned(), |decoder| {
                Search::new(decoder, recogniser.front_end.clock())
            }),
            pending: Decoding::default(),
        })
    }
}

impl StreamingDecoder {
    /// Decodes the next `samples`, of any number, in the range -1 to 1.
    pub fn accept_samples(&mut self, samples: &[f32]) -> Result<()> {
        let features = self.front_end.accept_samples(samples)?;
        if features.is_empty() { Ok(()) } else { self.accept_features(features, false) }
    }

    /// Removes and returns the syllables that no later sample can change. Their times count from
    /// the start of the stream.
    pub fn take_segments(&mut self) -> Vec<Segment> {
        std::mem::take(&mut self.pending.segments)
    }

    /// Removes and returns the songs of the grammar that no later sample can change.
    pub fn take_songs(&mut self) -> Vec<DecodedSong> {
        std::mem::take(&mut self.pending.songs)
    }

    /// Ends the stream and returns the syllables and songs that have not been taken.
    ///
    /// # Errors
    /// Fails if the stream is shorter than one frame or than every path of the graph.
    pub fn finish(mut self) -> Result<Decoding> {
        let features = self.front_end.finish()?;
        self.accept_features(features, true)?;
        let mut decoding = self.pending;
        decoding.log_probability = (self.search).with_dependent_mut(|_, search| {
            search.finish(&mut |event| decoding.push_event(event))
        })?;
        Ok(decoding)
    }

    fn accept_features(&mut self, features: Array2<f32>, is_last: bool) -> Result<()> {
        let output_frames = match &mut self.acoustic_stage {
            Some(stage) => stage.process(features, is_last),
            None => features,
        };
        self.search.with_dependent_mut(|_, search| {
            search.advance(output_frames.view(), &mut |event| self.pending.push_event(event))
        })
    }
}
