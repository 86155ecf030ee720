//! A map from names, in shared pages. A view copies only the page that it changes, and a name takes
//! little more than its text.

use std::ops::Range;

use super::prelude::*;

/// The unit tests' clusters are small, and should still split pages.
const MAX_PAGE: usize = if cfg!(test) { 4 } else { 128 };

/// The pages are in order, and none is empty.
#[derive(Clone, educe::Educe)]
#[educe(Default)]
pub struct ByName<T>(Vec<Shared<Page<T>>>);

#[derive(Clone, educe::Educe)]
#[educe(Default)]
struct Page<T> {
    /// In order, one after the other.
    names: String,
    ends: Vec<u32>,
    values: Vec<T>,
}

impl<T> Page<T> {
    fn start(&self, at: usize) -> usize {
        at.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    fn span(&self, at: usize) -> Range<usize> {
        self.start(at)..self.ends[at] as usize
    }

    fn name(&self, at: usize) -> &str {
        &self.names[self.span(at)]
    }

    /// The place that `name` has, or else would have.
    fn find(&self, name: &str) -> Result<usize, usize> {
        let mut left = 0..self.ends.len();
        while !left.is_empty() {
            let middle = left.start.midpoint(left.end);
            match self.name(middle).cmp(name) {
                std::cmp::Ordering::Less => left.start = middle + 1,
                std::cmp::Ordering::Equal => return Ok(middle),
                std::cmp::Ordering::Greater => left.end = middle,
            }
        }
        Err(left.start)
    }

    fn insert(&mut self, at: usize, name: &str, value: T) {
        let start = self.start(at);
        self.names.insert_str(start, name);
        self.ends.insert(at, start as u32);
        self.ends[at..].iter_mut().for_each(|end| *end += name.len() as u32);
        self.values.insert(at, value);
    }

    fn remove(&mut self, at: usize) -> T {
        let length = self.names.drain(self.span(at)).as_str().len() as u32;
        self.ends.remove(at);
        self.ends[at..].iter_mut().for_each(|end| *end -= length);
        self.values.remove(at)
    }

    fn split_off(&mut self, at: usize) -> Self {
        let start = self.start(at);
        let ends = self.ends.drain(at..).map(|end| end - start as u32).collect();
        let rest =
            Self { names: self.names.split_off(start), ends, values: self.values.split_off(at) };
        self.names.shrink_to_fit();
        self.ends.shrink_to_fit();
        self.values.shrink_to_fit();
        rest
    }
}

impl<T: Clone> ByName<T> {
    /// The page that has `name`, or would get it.
    fn page_of(&self, name: &str) -> usize {
        self.0.partition_point(|page| page.name(0) <= name).saturating_sub(1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        let page = self.0.get(self.page_of(name))?;
        page.values.get(page.find(name).ok()?)
    }

    pub fn insert(&mut self, name: &str, value: T) -> Option<T> {
        let index = self.page_of(name);
        if self.0.is_empty() {
            self.0.push(Shared::default());
        }
        let is_last_page = index + 1 == self.0.len();
        let page = &mut *self.0[index];
        let at = match page.find(name) {
            Ok(at) => return Some(std::mem::replace(&mut page.values[at], value)),
            Err(at) => at,
        };
        page.insert(at, name, value);
        if page.values.len() > MAX_PAGE {
            // A list comes in order, and should leave its pages full.
            let rest =
                page.split_off(if is_last_page && at == MAX_PAGE { at } else { MAX_PAGE / 2 });
            self.0.insert(index + 1, rest.into());
        }
        None
    }

    pub fn remove(&mut self, name: &str) -> Option<T> {
        let index = self.page_of(name);
        let at = self.0.get(index)?.find(name).ok()?;
        let old = self.0[index].remove(at);
        if self.0[index].values.is_empty() {
            self.0.remove(index);
        }
        Some(old)
    }

    /// In order, from the first name that is not before `first`.
    pub fn starting_at<'a>(
        &'a self,
        first: &str,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
        let pages = &self.0[self.page_of(first)..];
        let mut skipped = pages.first().map_or(0, |page| page.find(first).unwrap_or_else(|at| at));
        pages.iter().flat_map(move |page| {
            (std::mem::take(&mut skipped)..page.values.len())
                .map(|at| (page.name(at), &page.values[at]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_and_leaves_a_clone_alone() {
        let (mut paged, mut plain) = (ByName::default(), BTreeMap::new());
        let mut random = fastrand::Rng::with_seed(1);
        for step in 0..5_000 {
            let name: String =
                (0..random.usize(..4)).map(|_| ['a', 'b', 'é', '-'][random.usize(..4)]).collect();
            let (view, before) = (paged.clone(), plain.clone());
            match random.bool() {
                true => assert_eq!(paged.insert(&name, step), plain.insert(name.clone(), step)),
                false => assert_eq!(paged.remove(&name), plain.remove(&name)),
            }
            assert_eq!(paged.get(&name), plain.get(&name));
            assert!(
                paged
                    .starting_at(&name)
                    .eq(plain.range(name.clone()..).map(|(key, it)| (&**key, it)))
            );
            assert!(view.starting_at("").eq(before.iter().map(|(key, it)| (&**key, it))));
        }
    }
}
