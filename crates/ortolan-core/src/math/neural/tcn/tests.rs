//! Tests of the gradients, of streaming and of storage.

use rand::RngExt;

use super::*;
use crate::math::create_rng;

fn create_network(channel_count: usize) -> Tcn {
    let dilations = vec![1, 3];
    let shape =
        TcnShape { channel_count, filter_count: 5, unit_count: 19, dilations, class_count: 3 };
    Tcn::new(shape, &mut create_rng(1))
}

fn generate_frames(frame_count: usize, channel_count: usize) -> Vec<f32> {
    let mut rng = create_rng(2);
    (0..frame_count * channel_count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn compute_in_blocks(network: &Tcn, frames: &[f32], block_frames: usize) -> Vec<f32> {
    let (mut stream, mut outputs) = (TcnStream::default(), Vec::new());
    for block in frames.chunks(block_frames * network.shape.channel_count) {
        stream.process_frames(network, block, false, &mut outputs);
    }
    stream.process_frames(network, &[], true, &mut outputs);
    outputs
}

#[test]
fn gradients_of_every_layer_match_finite_differences() {
    for channel_count in [2, 13, 16] {
        let network = create_network(channel_count);
        let targets = [Some(0), Some(2), None, Some(1), Some(1), Some(0)];
        let frames = generate_frames(6 + 4 * network.shape.context_steps(), channel_count);
        let mut trainer = TcnTrainer::new(network.clone());
        trainer.compute_gradients(&frames, &targets);
        for (index, gradients) in trainer.gradients.iter().enumerate() {
            // The directional derivative along the gradient is its norm.
            let norm = (gradients.weights.view().pow2().sum()
                + gradients.biases.view().pow2().sum())
            .sqrt();
            let [higher, lower] = [1e-3, -1e-3].map(|distance| {
                let mut changed = network.clone();
                changed.layers[index].weights.blend(1.0, &gradients.weights, distance / norm);
                changed.layers[index].biases.blend(1.0, &gradients.biases, distance / norm);
                TcnTrainer::new(changed).compute_gradients(&frames, &targets)
            });
            let derivative = (higher - lower) / 2e-3;
            assert!((derivative / norm - 1.0).abs() < 0.02, "layer {index}: {derivative}, {norm}");
        }
    }
}

#[test]
fn stream_returns_one_row_for_each_frame_for_any_block_size() {
    let network = create_network(13);
    for frame_count in [0, 1, 2, 3, 9, 10, 401] {
        let frames = generate_frames(frame_count, 13);
        let expected = compute_in_blocks(&network, &frames, 1000);
        assert_eq!(expected.len(), 3 * frame_count);
        for block_frames in [1, 2, 7, 200] {
            assert_eq!(compute_in_blocks(&network, &frames, block_frames), expected);
        }
    }
}

#[test]
fn training_fits_targets_that_depend_on_context_and_stream_reproduces_them() {
    let (mut trainer, frames) = (TcnTrainer::new(create_network(4)), generate_frames(120, 4));
    let context_frames = FRAMES_PER_STEP * trainer.network().shape.context_steps();
    let targets: Vec<_> = (context_frames..120 - context_frames)
        .map(|frame| Some(u32::from(frames[4 * (frame + 6)] > 0.0)))
        .collect();
    let losses = (0..80).map(|_| trainer.train_on_batch(&frames, &targets, 0.01, 0.0));
    assert!(losses.fold(f32::NAN, |_, loss| loss) < 0.02);
    let outputs = compute_in_blocks(trainer.network(), &frames, 50);
    for (row, target) in outputs.chunks(3).skip(context_frames).zip(targets) {
        assert!(row[target.unwrap() as usize] > -0.5, "{row:?}");
    }
}

#[test]
fn network_round_trips_and_inconsistent_shape_is_rejected() {
    let network = create_network(13);
    let stored = serde_json::to_string(&network).unwrap();
    assert_eq!(serde_json::from_str::<Tcn>(&stored).unwrap(), network);
    let damaged = stored.replace("\"channel_count\":13", "\"channel_count\":40");
    assert!(serde_json::from_str::<Tcn>(&damaged).is_err());
}
