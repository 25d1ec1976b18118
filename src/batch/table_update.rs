//! Reads, merges and rewrites one table of a batch's output directory, through the output guard.

use std::path::PathBuf;

use super::Batch;
use super::table::{ExistingTable, MergedTable, Row, RowGroup, hash_columns};
use crate::corpus::Recording;
use crate::io::{
    Action, Journal, OutputGuard, Ownership, Record, RecordKind, StagedFile, TableWriter,
    back_up_file, hash_file,
};
use crate::{Context, Error, Result};

/// An update of the table `name` in a batch's output directory.
pub(super) struct TableUpdate<'a> {
    pub batch: &'a Batch<'a>,
    pub journal: &'a Journal,
    pub name: &'a str,
}

impl TableUpdate<'_> {
    fn get_path(&self) -> PathBuf {
        self.batch.output_directory.join(self.name)
    }

    /// Returns who wrote the table, its hash, and its contents if they are this command's.
    fn read_existing(&self) -> Result<(Ownership, Option<u64>, Option<ExistingTable>)> {
        let path = self.get_path();
        let (file_hash, command) = (hash_file(&path)?, OutputGuard::current().command());
        let (ownership, record) = self.journal.find_owner(self.name, file_hash, command);
        let is_own =
            matches!(ownership, Ownership::Owned | Ownership::Unverified | Ownership::Edited);
        let record = record.filter(|record| is_own && record.kind == RecordKind::Table);
        // An edit that makes the table unreadable is then handled like any edited file.
        let table = record.and_then(|record| ExistingTable::read(&path, &record).ok());
        Ok((ownership, file_hash, table))
    }

    /// Writes the table with `header` and the rows of each recording in `results`.
    pub(super) fn save(
        &self,
        header: Vec<String>,
        results: Vec<(&Recording, Vec<Row>)>,
    ) -> Result<()> {
        let (mut ownership, file_hash, existing) = self.read_existing()?;
        let is_merged = existing.is_some();
        if ownership == Ownership::Owned && !is_merged {
            // Its rows cannot be carried over, so they go to a backup.
            ownership = Ownership::Unverified;
        }
        let column_hashes = hash_columns(&header);
        let groups = results
            .iter()
            .map(|(recording, rows)| RowGroup::new(recording, &column_hashes, rows))
            .collect();
        let rows = results.into_iter().map(|(_, rows)| rows).collect();
        let merged = existing
            .unwrap_or_default()
            .merge(header, groups, rows, self.batch)
            .in_file(self.get_path())?;
        self.write_merged(&merged, ownership, file_hash, is_merged)
    }

    /// Removes the rows of `recordings`, if this command wrote the table.
    pub(super) fn remove_rows<'r>(
        &self,
        recordings: impl Iterator<Item = &'r Recording>,
    ) -> Result<()> {
        if self.journal.find_records(self.name).is_empty() {
            return Ok(());
        }
        let (ownership, file_hash, Some(existing)) = self.read_existing()? else { return Ok(()) };
        let groups: Vec<_> =
            recordings.map(|recording| RowGroup::new(recording, &[], &[])).collect();
        let (header, rows) = (existing.header.clone(), vec![Vec::new(); groups.len()]);
        let merged = existing.merge(header, groups, rows, self.batch).in_file(self.get_path())?;
        if !merged.rows.is_empty() {
            return self.write_merged(&merged, ownership, file_hash, true);
        }
        let path = self.get_path();
        let action = OutputGuard::current().choose_action(&path, &ownership, false, true)?;
        if action == Action::BackUpAndWrite || merged.edited_count > 0 || merged.has_replaced_audio
        {
            back_up_file(self.batch.output_directory, self.name)?;
        }
        std::fs::remove_file(&path).in_file(&path)?;
        self.journal.remove_records(self.name);
        Ok(())
    }

    /// `is_merged` says that `table` includes the edits to the existing file.
    fn write_merged(
        &self,
        table: &MergedTable,
        mut ownership: Ownership,
        file_hash: Option<u64>,
        is_merged: bool,
    ) -> Result<()> {
        let (path, guard, is_forced) =
            (self.get_path(), OutputGuard::current(), self.batch.is_forced);
        let (staged, mut output) = StagedFile::create(&path)?;
        let mut writer = TableWriter::new(&mut output, &table.header).in_file(&path)?;
        table.rows.iter().try_for_each(|row| writer.write_row(row)).in_file(&path)?;
        writer.finish().in_file(&path)?;
        let output_hash = Some(staged.hash_contents()?);
        if table.has_replaced_audio && ownership == Ownership::Owned {
            ownership = Ownership::Unverified;
        }
        if table.edited_count > 0 && is_forced {
            ownership = Ownership::Edited;
        } else if table.edited_count > 0 {
            log::warn!(
                "{}: kept the edited rows of {} recordings",
                path.display(),
                table.edited_count
            );
        }
        // The merge drops titles and comments, so an edited file is backed up even without --force.
        match guard.choose_action(
            &path,
            &ownership,
            output_hash == file_hash,
            is_forced || is_merged,
        )? {
            Action::Skip => return Ok(()),
            Action::BackUpAndWrite => back_up_file(self.batch.output_directory, self.name)?,
            Action::Write => {}
        }
        let record = Record {
            name: self.name.to_owned(),
            kind: RecordKind::Table,
            command: guard.command().to_owned(),
            output_hash,
            result: serde_json::to_value(&table.groups).map_err(Error::new)?,
            ..Record::default()
        };
        self.journal.append(record, Some(staged))
    }
}
