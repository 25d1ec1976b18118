//! Replacing and validating model directories.

use super::{SMALL_MODEL, create_workspace, read_backups};

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn model_is_old_or_new_after_kill_at_every_file_operation() {
    let scratch = create_workspace();
    let library = super::build_preload_library(&scratch);
    scratch.write("model/notes.txt", "user");
    let old_files = scratch.read_tree("model");
    let train = format!("htrain birds {SMALL_MODEL} --set states=4 --set step_ms=4 --out");
    scratch.assert_success(&format!("{train} new"));
    scratch.write("new/notes.txt", "user");
    let read_model = |name: &str| {
        let model = ortolan::model::load(scratch.path(name)).unwrap();
        ["model.toml", "hmms.mmf", "network.slf"]
            .map(|file| std::fs::read(model.directory().path().join(file)).unwrap())
    };
    let (versions, mut observed) = ([read_model("model"), read_model("new")], [false; 2]);
    for call_count in 1.. {
        let directory = format!("killed{call_count}");
        old_files
            .iter()
            .for_each(|(name, bytes)| scratch.write(&format!("{directory}/{name}"), bytes));
        let mut command = super::create_command(&scratch, &format!("{train} {directory}"));
        command.env("LD_PRELOAD", &library).env("KILL_AT_CALL", call_count.to_string());
        if command.output().unwrap().status.code().is_some() {
            break;
        }
        let actual = read_model(&directory);
        observed[versions.iter().position(|version| *version == actual).expect("a mixed model")] =
            true;
        scratch.assert_success(&format!("{train} {directory}"));
        assert!(scratch.read_results(&directory) == scratch.read_tree("new"), "call {call_count}");
    }
    assert_eq!(observed, [true, true]);
}

#[test]
fn network_of_another_model_is_rejected() {
    let scratch = create_workspace();
    scratch
        .assert_success(&format!("htrain birds {SMALL_MODEL} --set language_scale=3 --out other"));
    scratch.write("model/network.slf", scratch.read("other/network.slf"));
    let decode = "hdecode --model model card1 --out found";
    scratch.assert_failure(decode, 1, &["network.slf", "checksum differs", "file_checksums"]);
    // HTK command lines take each file by name, and verify none.
    scratch.assert_success("hcode card1 --out features --set step_ms=5 --set window_ms=10");
    scratch.assert_success(
        "hdecode -H model/hmms.mmf -w model/network.slf model/dict model/hmmlist features/p.htk",
    );
    let index = scratch.read("model/model.toml");
    let lines = index.lines().filter(|line| !line.starts_with("\"network.slf\" ="));
    scratch.write("model/model.toml", lines.collect::<Vec<_>>().join("\n"));
    scratch.assert_success(decode);
}

#[test]
fn edited_hmms_are_used_and_survive_retraining() {
    let scratch = create_workspace();
    scratch.write("split.hed", "MU 2 {*.state[2].mix}\n");
    scratch.assert_success("htrain edit -H model/hmms.mmf -M model split.hed model/hmmlist");
    let edited = scratch.read("model/hmms.mmf");
    assert!(
        scratch
            .assert_success("hdecode --model model card1 --out found")
            .stderr
            .contains("changed after training")
    );
    assert_eq!(scratch.read_labels("found/p.txt"), ["a", "b"]);

    let train = format!("htrain birds {SMALL_MODEL} --out model");
    scratch.assert_failure(&train, 1, &["hmms.mmf", "edited"]);
    scratch.assert_success(&format!("{train} --force"));
    assert_eq!(read_backups(&scratch, "model"), [edited]);
}

#[test]
fn version_1_model_is_replaced_without_force() {
    let scratch = create_workspace();
    let index = "format_version = 1\nkind = 'knn'\nlabels = ['x']\nfiles = ['parameters.json']\n";
    scratch.write("old/model.toml", index);
    scratch.write("old/parameters.json", "{}");
    scratch.assert_success(&format!("htrain birds {SMALL_MODEL} --out old"));
    assert_eq!(scratch.list_outputs("old"), scratch.list_outputs("model"));
}

#[test]
fn zero_spread_in_model_index_is_rejected() {
    let scratch = crate::common::TestDirectory::new();
    scratch.assert_success("hsynth --out birds --males 2 --days 2 --songs 1 --types 2");
    scratch.assert_success(
        "hclassify train birds/manifest.csv --target type --classifier ubm --out model",
    );
    let index = scratch.read("model/model.toml");
    let line = index.lines().find(|line| line.starts_with("spread =")).unwrap();
    scratch.write("model/model.toml", index.replace(line, "spread = 0"));
    scratch.assert_failure(
        "hdecode --model model birds --out found",
        1,
        &["model.toml", "spread` is 0"],
    );
}
