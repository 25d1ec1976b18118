//! Recognition of syllables and songs with a trained model.
//!
//! A [`Recogniser`] is the model. It creates a [`Decoder`] for one language model or grammar, which
//! decodes whole recordings and starts a [`StreamingDecoder`] for live audio.

mod decoder;
mod recogniser;
mod search;
mod settings;
mod streaming;

pub(crate) use decoder::SongConfidence;
pub use decoder::{DecodedSong, Decoder, Decoding, Found, Order};
pub use recogniser::Recogniser;
pub use settings::DecodeSettings;
pub use streaming::StreamingDecoder;
