//! Merges a batch's rows into a table that also holds rows of earlier batches and manual edits.
//!
//! The table's record in the journal lists the hashes of the rows written for each recording. A
//! recording whose rows no longer match counts as edited, and its rows are kept as they are.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Batch;
use super::recording_identity::{ContentHashCache, Source};
use crate::corpus::Recording;
use crate::io::{Record, Table, find_column, format_portable_path};
use crate::{Error, ErrorKind, Result};

/// The first column of every batch table, which identifies the recording.
const KEY_COLUMN: &str = "audio";

pub(super) type Row = Vec<String>;

/// The rows that were written for one recording.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct RowGroup {
    /// The value of the table's first column.
    name: String,
    /// The canonical path of the audio; empty if `name` alone identifies the rows.
    source: String,
    /// The span and the channel within `source`.
    part: String,
    /// The hash of the recording's stem, size and modification time, which survives a move.
    fingerprint: u64,
    /// The hash that identifies the audio after a move or a copy, if it was readable.
    content_hash: Option<u64>,
    row_hashes: Vec<u64>,
    /// The path under which the running batch reads the audio; `None` in a stored group.
    #[serde(skip)]
    audio_path: Option<PathBuf>,
}

impl RowGroup {
    /// Describes `rows`, whose header has the `column_hashes` of [`hash_columns`].
    pub(super) fn new(recording: &Recording, column_hashes: &[u64], rows: &[Row]) -> Self {
        let name = rows.first().and_then(|row| row.first()).unwrap_or(&recording.name);
        let row_hashes = rows.iter().map(|row| hash_row(column_hashes, row)).collect();
        let group = Self { name: name.trim().to_owned(), row_hashes, ..Self::default() };
        if *name != recording.name {
            // The rows name an output file, which identifies them in its directory.
            return group;
        }
        let (path, span) = recording.origin();
        let stem = recording.stem.as_os_str().as_encoded_bytes();
        Self {
            source: format_portable_path(&path.canonicalize().unwrap_or_else(|_| path.to_owned())),
            part: format!("{} {:?} {:?}", span.start, span.end, recording.channel.number()),
            fingerprint: xxh3_64_with_seed(stem, recording.compute_fingerprint().unwrap_or(0)),
            audio_path: Some(path.to_owned()),
            ..group
        }
    }

    fn has_different_audio(&self, other: &Self) -> bool {
        let [own, other] = [self, other]
            .map(|group| Source { path: &group.source, content_hash: group.content_hash });
        own.has_different_contents(other)
    }

    /// Returns the content hash, the file name and the part, which all copies of a recording share.
    fn get_content_key(&self) -> Option<(u64, &str, &str)> {
        Some((self.content_hash?, self.source.rsplit('/').next()?, &self.part))
    }
}

/// Returns the hash of each column name in `header`.
pub(super) fn hash_columns(header: &[String]) -> Vec<u64> {
    header.iter().map(|column| xxh3_64(column.trim().as_bytes())).collect()
}

/// Hashes the non-empty cells with their column names. The hash ignores the order of the columns
/// and the formatting of numbers, which a spreadsheet changes on saving.
fn hash_row(column_hashes: &[u64], row: &[String]) -> u64 {
    let cells = column_hashes.iter().zip(row).map(|(&seed, cell)| (seed, cell.trim()));
    let hashes = cells.filter(|(_, cell)| !cell.is_empty()).map(|(seed, cell)| {
        let number: std::result::Result<f64, _> =
            if cell.contains(',') { cell.replace(',', ".").parse() } else { cell.parse() };
        match number {
            Ok(number) => xxh3_64_with_seed(&number.to_le_bytes(), seed),
            Err(_) => xxh3_64_with_seed(cell.as_bytes(), seed),
        }
    });
    hashes.fold(0, u64::wrapping_add)
}

/// The table on disk, with each row assigned to the recording that it was written for.
#[derive(Default)]
pub(super) struct ExistingTable {
    pub header: Vec<String>,
    /// Each row with its index in `groups`, or `None` if it names no recording of any batch.
    rows: Vec<(Row, Option<usize>)>,
    groups: Vec<RowGroup>,
    /// For each of `groups`, whether a row was changed, added or deleted.
    is_edited: Vec<bool>,
}

impl ExistingTable {
    /// Reads the table at `path`, and compares it with the row hashes in `record`.
    pub(super) fn read(path: &Path, record: &Record) -> Result<Self> {
        let table = Table::read(path, KEY_COLUMN)?;
        let key_index = table.require_column(KEY_COLUMN)?;
        let header = table.columns;
        let rows: Vec<Row> = table.rows.into_iter().map(|row| row.cells).collect();
        let get_name = |row: &Row| row.get(key_index).cloned().unwrap_or_default();
        let column_hashes = hash_columns(&header);
        let hashes: Vec<u64> = rows.iter().map(|row| hash_row(&column_hashes, row)).collect();
        let groups = Vec::<RowGroup>::deserialize(&record.result).unwrap_or_else(|_| {
            // Version 1 kept no hashes, so every row is taken as written.
            let (mut groups, mut indices) = (Vec::<RowGroup>::new(), HashMap::new());
            for (row, &hash) in rows.iter().zip(&hashes) {
                let index = *indices.entry(get_name(row)).or_insert_with(|| {
                    groups.push(RowGroup { name: get_name(row), ..RowGroup::default() });
                    groups.len() - 1
                });
                groups[index].row_hashes.push(hash);
            }
            groups
        });

        let mut unmatched: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, group) in groups.iter().enumerate().rev() {
            group
                .row_hashes
                .iter()
                .for_each(|&hash| unmatched.entry(hash).or_default().push(index));
        }
        let mut owners: Vec<_> = hashes.iter().map(|hash| unmatched.get_mut(hash)?.pop()).collect();
        let mut is_edited = vec![false; groups.len()];
        unmatched.values().flatten().for_each(|&index| is_edited[index] = true);
        // An unmatched row belongs to a recording of its name, preferably one that lacks a row.
        let mut by_name: HashMap<&str, usize> = HashMap::new();
        for (index, group) in groups.iter().enumerate() {
            let chosen = by_name.entry(&group.name).or_insert(index);
            if is_edited[index] && !is_edited[*chosen] {
                *chosen = index;
            }
        }
        for (row, owner) in rows.iter().zip(&mut owners).filter(|(_, owner)| owner.is_none()) {
            *owner =
                by_name.get(&*get_name(row)).copied().inspect(|&index| is_edited[index] = true);
        }
        Ok(Self { header, rows: rows.into_iter().zip(owners).collect(), groups, is_edited })
    }

    /// Sets the content hash of each of `new_groups`. Only new and modified files are read.
    fn set_content_hashes(&self, new_groups: &mut [RowGroup], cache: &ContentHashCache) {
        let stored_hashes: HashMap<_, _> = (self.groups.iter())
            .filter_map(|group| Some(((&*group.source, group.fingerprint), group.content_hash?)))
            .collect();
        new_groups.par_iter_mut().for_each(|group| {
            group.content_hash = (stored_hashes.get(&(&*group.source, group.fingerprint)).copied())
                .or_else(|| cache.get_hash(group.audio_path.as_ref()?));
        });
    }

    /// Returns, for each of `new_groups`, the index in `self.groups` of the same recording, or else
    /// of the audio that was previously at its path.
    fn match_groups(&self, new_groups: &[RowGroup]) -> Vec<Option<usize>> {
        let (mut by_source, mut moved_by_name, mut moved_by_fingerprint) =
            (HashMap::new(), HashMap::new(), HashMap::new());
        let mut by_content: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, group) in self.groups.iter().enumerate() {
            if !group.source.is_empty() {
                by_source.insert((&*group.source, &*group.part), index);
            }
            if let Some(key) = group.get_content_key() {
                by_content.entry(key).or_default().push(index);
            }
            if !Path::new(&group.source).exists() {
                moved_by_name.insert((&*group.name, &*group.part), index);
                moved_by_fingerprint.insert(group.fingerprint, index);
            }
        }
        let find_by_source =
            |group: &RowGroup| by_source.get(&(&*group.source, &*group.part)).copied();
        let is_compatible =
            |group: &RowGroup, index: usize| !group.has_different_audio(&self.groups[index]);
        let mut matches: Vec<_> = (new_groups.iter())
            .map(|group| find_by_source(group).filter(|&index| is_compatible(group, index)))
            .collect();
        let mut is_matched = vec![false; self.groups.len()];
        matches.iter().flatten().for_each(|&index| is_matched[index] = true);
        // Identical copies within one batch each keep their own rows.
        for (group, matched) in new_groups.iter().zip(&mut matches).filter(|pair| pair.1.is_none())
        {
            let copies = group.get_content_key().and_then(|key| by_content.get(&key));
            *matched = (copies.into_iter().flatten().copied())
                .filter(|&index| !is_matched[index])
                .min_by_key(|&index| self.groups[index].name != group.name)
                .inspect(|&index| is_matched[index] = true);
        }
        for (group, matched) in new_groups.iter().zip(&mut matches).filter(|pair| pair.1.is_none())
        {
            let moved = [
                moved_by_fingerprint.get(&group.fingerprint).filter(|_| !group.source.is_empty()),
                moved_by_name.get(&(&*group.name, &*group.part)),
                moved_by_name.get(&(&*group.name, "")),
            ];
            let moved =
                moved.into_iter().flatten().copied().filter(|&index| is_compatible(group, index));
            *matched =
                find_by_source(group).into_iter().chain(moved).find(|&index| !is_matched[index]);
        }
        matches
    }

    /// Replaces the rows of the recordings in `new_groups` by `new_rows`, which follow
    /// `new_header`. Edited rows are replaced only if `batch` is forced; otherwise, edited rows of
    /// audio that has since been replaced are an error.
    pub(super) fn merge(
        self,
        new_header: Vec<String>,
        mut new_groups: Vec<RowGroup>,
        new_rows: Vec<Vec<Row>>,
        batch: &Batch,
    ) -> Result<MergedTable> {
        let is_forced = batch.is_forced;
        self.set_content_hashes(&mut new_groups, &batch.content_hashes);
        let matches = self.match_groups(&new_groups);
        let mut is_in_batch = vec![false; self.groups.len()];
        matches.iter().flatten().for_each(|&index| is_in_batch[index] = true);

        let mut header = new_header;
        let new_column_count = header.len();
        let mut column_indices = Vec::new();
        for column in &self.header {
            let index = find_column(&header[..new_column_count], column)
                .filter(|index| !column_indices.contains(index));
            column_indices.push(index.unwrap_or_else(|| {
                header.push(column.clone());
                header.len() - 1
            }));
        }
        // The batch's rows stay together, in corpus order, where its first row was.
        let (mut rows, mut batch_start) = (Vec::new(), None);
        let mut old_rows = vec![Vec::new(); self.groups.len()];
        for (cells, owner) in self.rows {
            let mut row = vec![String::new(); header.len()];
            column_indices.iter().zip(cells).for_each(|(&index, cell)| row[index] = cell);
            match owner.filter(|&index| is_in_batch[index]) {
                Some(index) => {
                    batch_start.get_or_insert(rows.len());
                    old_rows[index].push(row);
                }
                None => rows.push(row),
            }
        }
        let later_rows = rows.split_off(batch_start.unwrap_or(rows.len()));
        let other_groups =
            self.groups.iter().zip(&is_in_batch).filter(|(_, is_in_batch)| !**is_in_batch);
        let mut groups: Vec<_> = other_groups.map(|(group, _)| group.clone()).collect();
        let (mut edited_count, mut has_replaced_audio) = (0, false);
        for ((mut group, mut group_rows), index) in
            new_groups.into_iter().zip(new_rows).zip(matches)
        {
            let is_replaced =
                index.is_some_and(|index| group.has_different_audio(&self.groups[index]));
            has_replaced_audio |= is_replaced;
            if let Some(index) = index.filter(|&index| self.is_edited[index]) {
                if is_replaced && !is_forced {
                    return Err(Error::new(format!(
                        "the edited rows of {} are the result of another recording, the previous \
                         audio at that path, and the table is kept",
                        group.name
                    ))
                    .with_kind(ErrorKind::OutputConflict)
                    .remedy("choose another output path, or give --force to replace them and keep a backup"));
                }
                edited_count += 1;
                if !is_forced {
                    // The old hashes keep the group edited in later runs.
                    group.row_hashes.clone_from(&self.groups[index].row_hashes);
                    group_rows = std::mem::take(&mut old_rows[index]);
                }
            }
            groups.push(group);
            rows.extend(group_rows);
        }
        rows.extend(later_rows);

        rows.iter_mut().for_each(|row| row.resize(header.len(), String::new()));
        for index in (new_column_count..header.len()).rev() {
            if rows.iter().all(|row| row[index].is_empty()) {
                header.remove(index);
                rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        Ok(MergedTable { header, rows, groups, edited_count, has_replaced_audio })
    }
}

/// The contents to write, and the row groups to record.
pub(super) struct MergedTable {
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    pub groups: Vec<RowGroup>,
    /// The number of the batch's recordings whose rows had been edited.
    pub edited_count: usize,
    /// Whether rows of audio that has since been replaced were dropped, which requires a backup.
    pub has_replaced_audio: bool,
}
