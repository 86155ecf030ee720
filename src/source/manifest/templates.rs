//! The `# Source:` comments by which `helm template` names the template of each document.

use std::sync::Arc;

/// No longer line can be such a comment.
const LONGEST_LINE: usize = 1024;

/// Follows the text line by line.
#[derive(Debug, Default)]
pub struct Templates {
    /// The line after which each template holds, or with `None` no longer does.
    changes: Vec<(usize, Option<Arc<str>>)>,
    whole_lines: usize,
    line: String,
    is_in_document: bool,
}

impl Templates {
    pub fn scan(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            if self.line.len() <= LONGEST_LINE {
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
        // People write such comments too, with an address in them.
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

    /// The template that gave `line`, and which of its lines of output that is.
    pub fn find(&self, line: usize) -> Option<(Arc<str>, usize)> {
        let last = self.changes.partition_point(|(after, _)| *after < line).checked_sub(1)?;
        let (after, name) = &self.changes[last];
        Some((name.clone()?, line - after))
    }
}
