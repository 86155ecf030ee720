//! The `# Source:` comments by which `helm template` names the template of each document.

use std::sync::Arc;

/// A longer line is not such a comment.
const MAX_LINE_BYTES: usize = 1024;

/// Follows the text line by line.
#[derive(Debug, Default)]
pub struct Templates {
    /// Each line after which a template's output starts or, with `None`, ends.
    changes: Vec<(usize, Option<Arc<str>>)>,
    whole_lines: usize,
    line: String,
    is_in_document: bool,
}

impl Templates {
    pub fn scan(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            if self.line.len() <= MAX_LINE_BYTES {
                self.line.push_str(piece);
            }
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.whole_lines += 1;
        let line = self.line.trim_end();
        // People write `# Source:` too, but with a URL rather than a path in a chart.
        let is_template = |name: &&str| {
            name.split('/').any(|part| part == "templates" || part == "crds")
                && !name.contains([':', ' '])
        };
        let name =
            line.strip_prefix("# Source: ").filter(|_| !self.is_in_document).filter(is_template);
        self.is_in_document = line != "---";
        let ends_one = !self.is_in_document && matches!(self.changes.last(), Some((_, Some(_))));
        if name.is_some() || ends_one {
            self.changes.push((self.whole_lines, name.map(Arc::from)));
        }
        self.line.clear();
    }

    /// The template that gave `line`.
    pub fn find(&self, line: usize) -> Option<Arc<str>> {
        let last = self.changes.partition_point(|(after, _)| *after < line).checked_sub(1)?;
        self.changes.get(last)?.1.clone()
    }
}
