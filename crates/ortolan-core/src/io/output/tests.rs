use std::fs;
use std::io::{self, Seek, Write};
use std::path::Path;

use super::staged_file::get_staging_path;
use super::*;
use crate::Error;

fn list_visible_files(directory: &Path) -> Vec<String> {
    list_files(directory).into_iter().filter(|name| !name.starts_with(STATE_DIRECTORY)).collect()
}

fn write_members(directory: &Path, names: &[&str], text: &str) -> Result<()> {
    write_directory(directory, "test", |staging| {
        names.iter().try_for_each(|name| write_file(&staging.join(name), text))
    })
}

#[test]
fn failed_write_keeps_old_file_and_removes_staged_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.txt");
    fs::write(get_staging_path(&path), "left by a killed process").unwrap();
    write_file(&path, "old").unwrap();
    let result = write_with(&path, |output| {
        output.write_all(b"half")?;
        Err::<(), _>(io::Error::from(io::ErrorKind::StorageFull).into())
    });
    assert!(result.unwrap_err().to_string().contains("a.txt: the disk is full"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(list_files(directory.path()), ["a.txt"]);
}

#[test]
fn staged_hash_equals_file_hash_after_buffered_and_seeking_writes() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.bin");
    for (body_size, header_offset) in
        [(0, None), (100, None), (1 << 20, None), (100, Some(0)), (2, Some(0)), (0, Some(8))]
    {
        let (mut staged, mut output) = StagedFile::create(&path).unwrap();
        output.write_all(&vec![7; body_size]).unwrap();
        if let Some(offset) = header_offset {
            output.seek(io::SeekFrom::Start(offset)).unwrap();
        }
        output.write_all(b"head").unwrap();
        staged.flush_output(output).unwrap();
        let hash = staged.hash_contents().unwrap();
        staged.commit().unwrap();
        assert_eq!(Some(hash), hash_file(&path).unwrap(), "{body_size} {header_offset:?}");
    }
}

#[test]
fn concurrent_updates_of_one_file_are_serialised() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("counter");
    let increment = || {
        write_with(&path, |output| {
            let count: u32 = fs::read_to_string(&path).map_or(0, |text| text.parse().unwrap());
            Ok(write!(output, "{}", count + 1)?)
        })
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| increment().unwrap()));
        }
    });
    assert_eq!(fs::read_to_string(&path).unwrap(), "200");
}

#[test]
fn write_directory_removes_stale_members_and_keeps_other_files() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    write_members(root, &["a", "sub/b"], "1").unwrap();
    fs::write(root.join("notes"), "user").unwrap();
    let result = write_directory(root, "test", |staging| {
        write_file(&staging.join("a"), "2")?;
        Err::<(), _>(Error::new("failed"))
    });
    assert!(result.is_err());
    assert_eq!(fs::read_to_string(root.join("a")).unwrap(), "1");
    write_members(root, &["a"], "3").unwrap();
    assert_eq!(fs::read_to_string(root.join("a")).unwrap(), "3");
    assert_eq!(list_visible_files(root), ["a", "notes"]);
    assert!(!root.join("sub").exists());
}

#[test]
fn find_writer_returns_command_until_file_is_edited() {
    let directory = tempfile::tempdir().unwrap();
    write_members(directory.path(), &["sub/a"], "1").unwrap();
    let path = directory.path().join("sub/a");
    assert_eq!(find_writer(&path).as_deref(), Some("test"));
    fs::write(&path, "edited").unwrap();
    assert_eq!(find_writer(&path), None);
}

#[test]
fn journal_owns_old_file_if_process_died_before_commit() {
    let directory = tempfile::tempdir().unwrap();
    write_members(directory.path(), &["a"], "1").unwrap();
    let (name, command) = ("a".to_owned(), "test".to_owned());
    let record = Record { name, command, output_hash: Some(7), ..Record::default() };
    Journal::open(directory.path()).unwrap().append(record, None).unwrap();
    let hash = hash_file(&directory.path().join("a")).unwrap();
    let journal = Journal::open(directory.path()).unwrap();
    assert_eq!(journal.find_owner("a", hash, "test").0, Ownership::Owned);
}
