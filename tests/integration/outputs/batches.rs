//! Results for each recording, and the tables beside them.

use super::{SMALL_MODEL, USER_LABELS, create_workspace, read_backups, read_column};
use crate::common::TestDirectory;

const DECODE_SONGS: &str = "hdecode --model model --grammar songs.gram --out found";

#[test]
fn command_does_not_replace_results_of_another_command() {
    let scratch = TestDirectory::with_chirp_corpus(16000, &["a", "b"]);
    scratch.assert_success("hlabel birds --out gold");
    let converted = scratch.read("gold/0.txt");
    scratch.assert_failure(
        "hsegment birds --out gold",
        1,
        &["0.txt", "written by hlabel", "3 failed"],
    );
    assert_eq!(scratch.read("gold/0.txt"), converted);
    scratch.assert_success("hsegment birds --out gold --force");
    assert!(read_backups(&scratch, "gold").contains(&converted));
}

#[test]
fn hlabel_never_overwrites_its_input() {
    let scratch = TestDirectory::with_chirp_corpus(16000, &["a", "b"]);
    scratch.assert_success("hlabel birds --out all.csv");
    scratch.assert_success("hlabel all.csv --out lab");
    let before = scratch.read_results("lab");
    for force in ["", "--force"] {
        scratch.assert_failure(&format!("hlabel lab --drop a --out lab {force}"), 1, &["an input"]);
    }
    assert!(scratch.read_results("lab") == before);
}

#[test]
fn song_table_keeps_earlier_batches_and_corrected_rows() {
    let scratch = create_workspace();
    scratch.assert_success(&format!("{DECODE_SONGS} card1"));
    scratch.assert_success(&format!("{DECODE_SONGS} card2"));
    let expected = ["card1/p.wav", "card1/q.wav", "card2/r.wav", "card2/s.wav"];
    assert_eq!(read_column(&scratch, "found/songs.csv", 0), expected);

    scratch
        .write("found/songs.csv", scratch.read("found/songs.csv").replacen(",ab,", ",fixed,", 1));
    scratch.write("songs.gram", "$new = a b; ( $new )");
    for _ in 0..2 {
        scratch.assert_success(&format!("{DECODE_SONGS} card1"));
        assert_eq!(read_column(&scratch, "found/songs.csv", 3), ["fixed", "new", "ab", "ab"]);
    }
    let corrected = scratch.read("found/songs.csv");
    scratch.assert_success(&format!("{DECODE_SONGS} card1 --force"));
    assert_eq!(read_column(&scratch, "found/songs.csv", 3), ["new", "new", "ab", "ab"]);
    assert!(read_backups(&scratch, "found").contains(&corrected));
}

#[test]
fn table_saved_by_spreadsheet_keeps_only_real_edits() {
    let scratch = create_workspace();
    scratch.assert_success(&format!("{DECODE_SONGS} card1 card2"));
    let table = scratch.read("found/songs.csv").replace("000,", ",").replace(',', ";");
    let lines: Vec<_> = table.lines().collect();
    // The first song gets a note in a new column, and the second is deleted.
    let edited =
        format!("{};note\r\n{};faint\r\n{}\r\n{}\r\n", lines[0], lines[1], lines[3], lines[4]);
    scratch.write("found/songs.csv", edited);
    scratch.write("songs.gram", "$new = a b; ( $new )");
    scratch.assert_success(&format!("{DECODE_SONGS} card1 card2"));
    assert_eq!(read_column(&scratch, "found/songs.csv", 3), ["ab", "new", "new"]);
    assert_eq!(read_column(&scratch, "found/songs.csv", 7), ["faint", "", ""]);
}

#[test]
fn prediction_and_descriptor_tables_keep_rows_of_cards_with_equal_file_names() {
    let scratch = TestDirectory::new();
    scratch.assert_success("hsynth --out birds --males 2 --days 2 --songs 1 --types 2");
    scratch.assert_success(
        "hclassify train birds/manifest.csv --target type --classifier knn --out model",
    );
    for (card, male) in [("card1", "male01"), ("card2", "male02")] {
        let audio = std::fs::read(scratch.path(format!("birds/{male}_day1_ab_1.wav"))).unwrap();
        scratch.write(&format!("{card}/0430.wav"), audio);
    }
    for card in ["card1", "card2", "./card1"] {
        scratch.assert_success(&format!("hdecode --model model {card} --out found"));
        scratch.assert_success(&format!("hcode {card} --descriptors mfcc --out table"));
    }
    for table in ["found/predictions.csv", "table/descriptors.csv"] {
        let names = read_column(&scratch, table, 0);
        assert!(names.len() == 2 && names[0].ends_with("card1/0430.wav"), "{names:?}");
        assert_eq!(names[1], "card2/0430.wav");
    }
}

#[test]
fn corrected_result_is_kept_and_counted_after_retraining() {
    let scratch = create_workspace();
    let decode = "hdecode --model model card1 --out found";
    scratch.assert_success(decode);
    scratch.write("found/p.txt", USER_LABELS);
    scratch.assert_success(&format!("htrain birds --out model {SMALL_MODEL} --set states=4"));
    for counts in ["1 done, 0 skipped, 0 failed, 1 edited", "0 done, 1 skipped, 0 failed, 1 edited"]
    {
        let stderr = scratch.assert_success(decode).stderr;
        assert!(stderr.contains(counts), "{stderr}");
        assert_eq!(scratch.read("found/p.txt"), USER_LABELS);
    }
    scratch.assert_success(&format!("{decode} --force"));
    assert_eq!(scratch.read_labels("found/p.txt"), ["a", "b"]);
    assert_eq!(read_backups(&scratch, "found"), [USER_LABELS]);
}

#[test]
fn rerun_removes_stale_song_rows_and_label_files() {
    let scratch = create_workspace();
    scratch.assert_success(&format!("{DECODE_SONGS} card1"));
    scratch.assert_success(&format!("{DECODE_SONGS} card2"));
    scratch.assert_success("hdecode --model model card1 --out found");
    assert_eq!(read_column(&scratch, "found/songs.csv", 0), ["card2/r.wav", "card2/s.wav"]);
    scratch.assert_success("hdecode --model model card2 --format csv --out found");
    assert_eq!(scratch.list_outputs("found"), ["p.txt", "q.txt", "r.csv", "s.csv"]);
}

#[test]
fn version_1_journal_identifies_own_edited_and_other_commands_files() {
    let scratch = create_workspace();
    let mut journal = String::new();
    let decoded = r#"{"songs":[],"segments":[]}"#;
    for (name, result) in [("card1/p", decoded), ("card1/q", decoded), ("card2/r", "null")] {
        let (stem, contents) = (&name[6..], "0\t1\told\n");
        scratch.write(&format!("found/{stem}.txt"), contents);
        let source = serde_json::to_string(&scratch.path(format!("{name}.wav"))).unwrap();
        let hash = xxhash_rust::xxh3::xxh3_64(contents.as_bytes());
        journal += &format!(
            "{{\"name\":\"{stem}.txt\",\"source\":{source},\"recipe\":1,\"input\":2,\"output\":{hash},\"result\":{result}}}\n"
        );
    }
    scratch.write("found/.ortolan/done.v1", journal);
    scratch.write("found/q.txt", USER_LABELS);
    let rows = "audio,start,end,type,variant,whole\nold.wav,0,1,x,x,yes\ncard1/p.wav,0,1,x,x,yes\n";
    scratch.write("found/songs.csv", rows);

    assert!(
        scratch
            .assert_success(&format!("{DECODE_SONGS} card1"))
            .stderr
            .contains("1 done, 0 skipped, 0 failed, 1 edited")
    );
    assert_eq!(scratch.read_labels("found/p.txt"), ["a", "b"]);
    assert_eq!(scratch.read("found/q.txt"), USER_LABELS);
    assert_eq!(read_column(&scratch, "found/songs.csv", 3), ["x", "ab", "ab"]);
    assert_eq!(read_backups(&scratch, "found"), [rows]);
    scratch.assert_failure(&format!("{DECODE_SONGS} card2"), 1, &["r.txt", "written by hlabel"]);
}

#[test]
fn hsegment_recomputes_recording_whose_within_column_changed() {
    let scratch = TestDirectory::new();
    let mut manifest = "audio,class,site\n".to_owned();
    for index in 0..12 {
        let (pitch, site) = (index % 2, ["north", "south"][index / 6]);
        scratch.write_chirps(
            &format!("{index}.wav"),
            16000,
            0.3,
            &[(0.1 + 0.002 * index as f64, pitch)],
        );
        manifest += &format!("{index}.wav,{site}{pitch},{site}\n");
    }
    scratch.write("clips.csv", manifest);
    scratch.assert_success(
        "hclassify train clips.csv --target class --within site --classifier knn --out model",
    );
    for site in ["north", "south"] {
        scratch.write("new.csv", format!("audio,site\n0.wav,{site}\n"));
        scratch.assert_success("hsegment new.csv --model model --out found");
        assert!(scratch.read_labels("found/0.txt")[0].starts_with(site));
    }
}

#[test]
fn source_table_keeps_earlier_batches_and_added_columns() {
    let scratch = create_workspace();
    scratch.assert_success("hcode card1 --out features");
    let table = scratch.read("features/sources.csv");
    let lines: Vec<_> = table.lines().collect();
    scratch.write(
        "features/sources.csv",
        format!("{},site\n{},north\n{},\n", lines[0], lines[1], lines[2]),
    );
    for card in ["card2", "card1"] {
        scratch.assert_success(&format!("hcode {card} --out features"));
    }
    assert_eq!(
        read_column(&scratch, "features/sources.csv", 0),
        ["p.htk", "q.htk", "r.htk", "s.htk"]
    );
    assert_eq!(read_column(&scratch, "features/sources.csv", 5), ["north", "", "", ""]);
}
