//! Which tables a statement names, from its text alone.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Context, Error, Result, bail, ensure};
use readfirst::{Needs, Resource};
use sqlparser::ast::{
    AlterTableOperation, FromTable, ObjectName, ObjectType, Query, RenameTableNameKind, Statement,
    TableFactor, TableObject, Visit, Visitor,
};
use sqlparser::dialect::SQLiteDialect;
use sqlparser::parser::Parser;

/// SQLite ignores the case of ASCII letters in a name, quoted or not.
pub fn table(name: &str) -> Resource {
    Resource::new("table", name.to_ascii_lowercase())
}

#[derive(Default)]
pub struct Tables {
    /// The tables that it changes, each with what must have been seen of it.
    pub changed: Vec<(Resource, Needs)>,
    /// The tables and views that it takes rows from.
    pub sources: BTreeSet<Resource>,
    /// The names bound by each `WITH` that the walk is inside.
    bound: Vec<BTreeSet<Resource>>,
}

impl Tables {
    pub fn of_query(sql: &str) -> Result<Self> {
        let tables = Self::of(sql)?;
        ensure!(tables.changed.is_empty(), "that statement writes, so send it to execute");
        Ok(tables)
    }

    pub fn of_write(sql: &str) -> Result<Self> {
        let tables = Self::of(sql)?;
        ensure!(!tables.changed.is_empty(), "that statement only reads, so send it to query");
        Ok(tables)
    }

    fn of(sql: &str) -> Result<Self> {
        // The parser makes a chain of operators into a tree as deep as the chain is long.
        ensure!(sql.len() <= 20_000, "a statement may have at most 20,000 bytes");
        let statements = Parser::parse_sql(&SQLiteDialect {}, sql)?;
        let [statement] = &statements[..] else { bail!("send exactly one statement") };
        let mut tables = Self::default();
        statement.visit(&mut tables).break_value().map_or(Ok(tables), Err)
    }

    fn note_changes(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Query(_) => Ok(()),
            Statement::Insert(insert) => match &insert.table {
                TableObject::TableName(name) => self.change(name, Needs::Part),
                _ => bail!("insert into a table, by name"),
            },
            Statement::Update(update) => self.change(target(&update.table.relation)?, Needs::Part),
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
                from.iter().try_for_each(|from| self.change(target(&from.relation)?, Needs::Part))
            }
            Statement::Drop { object_type: ObjectType::Table | ObjectType::View, names, .. } => {
                names.iter().try_for_each(|name| self.change(name, Needs::Part))
            }
            // SQLite never creates a table, or renames one, over another.
            Statement::CreateTable(create) => self.change(&create.name, Needs::Nothing),
            Statement::CreateIndex(create) => self.change(&create.table_name, Needs::Part),
            Statement::AlterTable(alter) => {
                for operation in &alter.operations {
                    if let AlterTableOperation::RenameTable { table_name } = operation {
                        let (RenameTableNameKind::To(name) | RenameTableNameKind::As(name)) = table_name;
                        self.change(name, Needs::Nothing)?;
                    }
                }
                self.change(&alter.name, Needs::Part)
            }
            _ => bail!("that kind of statement is not allowed"),
        }
    }

    /// A `WITH` never hides the table that is written to.
    fn change(&mut self, name: &ObjectName, needs: Needs) -> Result<()> {
        self.changed.push(resolve(name)?.needs(needs));
        Ok(())
    }

    fn note_source(&mut self, factor: &TableFactor) -> Result<()> {
        if let TableFactor::Table { name, args: None, .. } = factor {
            let source = resolve(name)?;
            let is_bound = name.0.len() == 1 && self.bound.iter().any(|names| names.contains(&source));
            self.sources.extend((!is_bound).then_some(source));
        }
        Ok(())
    }
}

impl Visitor for Tables {
    type Break = Error;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Error> {
        stop_on_error(self.note_changes(statement))
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Error> {
        stop_on_error(self.note_source(factor))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        let bindings = query.with.iter().flat_map(|with| &with.cte_tables);
        self.bound.push(bindings.map(|binding| table(&binding.alias.name.value)).collect());
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        self.bound.pop();
        ControlFlow::Continue(())
    }
}

fn stop_on_error(result: Result<()>) -> ControlFlow<Error> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

fn target(factor: &TableFactor) -> Result<&ObjectName> {
    match factor {
        TableFactor::Table { name, .. } => Ok(name),
        _ => bail!("name the table to change"),
    }
}

fn resolve(name: &ObjectName) -> Result<Resource> {
    let parts: Option<Vec<_>> = name.0.iter().map(|part| Some(part.as_ident()?.value.as_str())).collect();
    match parts.context("name tables plainly")?[..] {
        [name] => Ok(table(name)),
        [schema, name] if schema.eq_ignore_ascii_case("main") => Ok(table(name)),
        _ => bail!("{name} is not in the main database"),
    }
}
